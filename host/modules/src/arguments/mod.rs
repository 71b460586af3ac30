//! Reads a chunk into a typed struct. No error quotes a value, which may be secret.

mod kinds;

use hostctl_lowstate::{FailureKind, Result, fail, failure};
use hostctl_value::{Map, Value};
pub(crate) use kinds::choice;
pub use kinds::{Argument, Commas, Filled, Line, Phrase, Word};

/// A struct that a state's or a function's arguments are read into. [`arguments!`] declares one.
pub trait Arguments: Sized {
    fn read(given: &Map) -> Result<Self>;
    /// The names of the arguments that the struct reads, with their other spellings.
    fn names() -> Vec<&'static str>;
    /// The arguments that only steer Salt's log or cache, and are accepted to no effect.
    fn ignored() -> Vec<&'static str>;
}

/// Declares a struct of [`Arguments`], with fields written
/// `field | other_spelling: Type = default`. The structs after `with` read the same chunk. A field
/// that starts with `_` is only checked here.
#[macro_export]
macro_rules! declare_arguments {
    (
        $(#[$note:meta])*
        $visibility:vis struct $name:ident {
            $(
                $(#[$field_note:meta])*
                $field:ident $(| $alias:ident)*: $kind:ty $(= $default:expr)?
            ),* $(,)?
        }
        $(with { $($group:ident: $group_kind:ty),* $(,)? })?
        $(ignoring $ignored:literal)?
    ) => {
        $(#[$note])*
        $visibility struct $name {
            $($(#[$field_note])* $visibility $field: $kind,)*
            $($($visibility $group: $group_kind,)*)?
        }

        impl $crate::arguments::Arguments for $name {
            fn read(given: &hostctl_value::Map) -> hostctl_lowstate::Result<Self> {
                Ok($name {
                    $($field: $crate::arguments::take(
                        given,
                        &[stringify!($field) $(, stringify!($alias))*],
                        None $(.or(Some($default)))?,
                    )?,)*
                    $($($group: $crate::arguments::Arguments::read(given)?,)*)?
                })
            }

            fn names() -> Vec<&'static str> {
                let own = vec![$(
                    $crate::arguments::bare(stringify!($field)), $(stringify!($alias),)*
                )*];
                [own $($(, <$group_kind as $crate::arguments::Arguments>::names())*)?].concat()
            }

            fn ignored() -> Vec<&'static str> {
                let own = concat!("" $(, $ignored)?).split_whitespace().collect::<Vec<_>>();
                [own $($(, <$group_kind as $crate::arguments::Arguments>::ignored())*)?].concat()
            }
        }
    };
}

/// Lets a newtype of a state read the arguments of the state that it wraps.
macro_rules! same_arguments {
    ([$($generics:tt)*] $outer:ty, $inner:ty) => {
        impl<$($generics)*> $crate::arguments::Arguments for $outer {
            fn read(given: &hostctl_value::Map) -> hostctl_lowstate::Result<Self> {
                $crate::arguments::Arguments::read(given).map(Self)
            }

            fn names() -> Vec<&'static str> {
                <$inner as $crate::arguments::Arguments>::names()
            }

            fn ignored() -> Vec<&'static str> {
                <$inner as $crate::arguments::Arguments>::ignored()
            }
        }
    };
}

pub use declare_arguments as arguments;
pub(crate) use same_arguments;

/// The argument that a struct's field stands for.
pub fn bare(field: &str) -> &str {
    field.strip_prefix("r#").unwrap_or(field).trim_start_matches('_')
}

/// Reads the argument that has one of these names.
pub fn take<T: Argument>(given: &Map, names: &[&str], default: Option<T>) -> Result<T> {
    let found = names.iter().filter_map(|name| Some((bare(name), given.get(bare(name))?)));
    let is_blank = |value: &Value| value.is_null() || T::is_blank(value);
    match found.clone().find(|(_, value)| !is_blank(value)) {
        Some((name, value)) => T::read(value).ok_or_else(|| {
            failure!("'{name}' must be {}", T::WANTED).of_kind(FailureKind::WrongValue(name.into()))
        }),
        None => {
            let null = T::null().filter(|_| found.count() > 0);
            let value = null.or(default).or_else(T::omitted);
            value.ok_or_else(|| failure!("'{}' is missing", bare(names[0])))
        }
    }
}

/// Fails if more than one of these arguments is given.
pub fn at_most_one(arguments: &[(&str, bool)]) -> Result {
    let given: Vec<_> =
        arguments.iter().filter(|(_, given)| *given).map(|(name, _)| *name).collect();
    if given.len() > 1 {
        fail!("'{}' do not go together", given.join("' and '"));
    }
    Ok(())
}
