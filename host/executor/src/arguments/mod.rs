//! Reads a chunk into a typed struct. No error quotes a value, which may be secret.

mod kinds;

use hostctl_value::Map;
pub(crate) use kinds::choice;
pub use kinds::{Argument, Line, Mode, Word};

use crate::failure::{Result, fail, failure};

pub trait Arguments: Sized {
    fn read(given: &Map) -> Result<Self>;
    /// Those that it reads, with their other spellings.
    fn names() -> Vec<&'static str>;
    /// Those that only steer Salt's log or cache, and are accepted to no effect.
    fn ignored() -> Vec<&'static str>;
}

/// `field | other_spelling: Type = default`. The structs after `with` read the same chunk. A field
/// that starts with `_` is only checked here.
macro_rules! arguments {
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
            fn read(given: &hostctl_value::Map) -> $crate::failure::Result<Self> {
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

pub(crate) use arguments;

pub fn bare(field: &str) -> &str {
    field.trim_start_matches("r#").trim_start_matches('_')
}

/// Null counts as left out.
pub fn take<T: Argument>(given: &Map, names: &[&str], default: Option<T>) -> Result<T> {
    let mut found = names.iter().filter_map(|name| Some((bare(name), given.get(bare(name))?)));
    match found.find(|(_, value)| !value.is_null()) {
        Some((name, value)) => {
            T::read(value).ok_or_else(|| failure!("'{name}' must be {}", T::WANTED))
        }
        None => {
            default.or_else(T::omitted).ok_or_else(|| failure!("'{}' is missing", bare(names[0])))
        }
    }
}

pub fn at_most_one(arguments: &[(&str, bool)]) -> Result {
    let given: Vec<_> =
        arguments.iter().filter(|(_, given)| *given).map(|(name, _)| *name).collect();
    if given.len() > 1 {
        fail!("'{}' do not go together", given.join("' and '"));
    }
    Ok(())
}
