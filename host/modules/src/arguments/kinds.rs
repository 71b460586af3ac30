//! The kinds of value that an argument can have. Scalars are as forgiving as in Salt, where `1` is
//! a fine flag, name or version.

use std::fmt;
use std::ops::Deref;
use std::path::{Path, PathBuf};
use std::time::Duration;

use hostctl_system::files::Mode;
use hostctl_value::{Map, Value};

/// A type that one argument can be read into.
pub trait Argument: Sized {
    /// What the value must be, as an error words it.
    const WANTED: &str;

    /// Whether a value other than null counts as left out, as empty text often does: that is what
    /// Jinja makes of a missing value in quotes.
    fn is_blank(_: &Value) -> bool {
        false
    }

    /// Converts a value, or gives `None` if it is of the wrong kind.
    fn read(value: &Value) -> Option<Self>;

    /// The value of an argument that is left out, or `None` if it is required.
    fn omitted() -> Option<Self> {
        None
    }

    /// What null stands for, or `None` if it counts as left out.
    fn null() -> Option<Self> {
        None
    }
}

impl<T: Argument> Argument for Option<T> {
    const WANTED: &str = T::WANTED;

    fn is_blank(value: &Value) -> bool {
        T::is_blank(value)
    }

    fn read(value: &Value) -> Option<Self> {
        T::read(value).map(Some)
    }

    fn omitted() -> Option<Self> {
        Some(None)
    }
}

/// Reads one item, or a list of them.
impl<T: Argument> Argument for Vec<T> {
    const WANTED: &str = T::WANTED;

    fn is_blank(value: &Value) -> bool {
        T::is_blank(value)
    }

    fn read(value: &Value) -> Option<Self> {
        let read =
            |item: &Value| if item.is_null() { T::null().map(Some) } else { Some(T::read(item)) };
        value.one_or_many().iter().filter_map(read).collect()
    }

    fn omitted() -> Option<Self> {
        Some(vec![])
    }
}

impl Argument for Value {
    const WANTED: &str = "a value";

    fn read(value: &Value) -> Option<Self> {
        Some(value.clone())
    }
}

/// A list of maps is taken as one map.
impl Argument for Map {
    const WANTED: &str = "a map";

    fn read(value: &Value) -> Option<Self> {
        let items = if value.is_truthy() { value.one_or_many() } else { &[] };
        let maps = items.iter().map(Value::as_map).collect::<Option<Vec<_>>>()?;
        Some(maps.into_iter().flat_map(Map::clone).collect())
    }

    fn omitted() -> Option<Self> {
        Some(Map::new())
    }
}

impl Argument for bool {
    const WANTED: &str = "true or false";

    fn read(value: &Value) -> Option<Self> {
        match value.to_string().to_lowercase().as_str() {
            "true" | "yes" | "1" => Some(true),
            "false" | "no" | "0" | "" => Some(false),
            _ => None,
        }
    }

    fn omitted() -> Option<Self> {
        Some(false)
    }

    /// Null is false in Python, so it turns off a flag that is on by default.
    fn null() -> Option<Self> {
        Some(false)
    }
}

/// A list, which may also be written as text with commas between its items.
pub struct Commas<T>(pub Vec<T>);

impl<T: Argument> Argument for Commas<T> {
    const WANTED: &str = T::WANTED;

    fn read(value: &Value) -> Option<Self> {
        let split =
            value.as_str().map(|text| text.split(',').map(str::trim).map(Value::from).collect());
        Vec::read(split.as_ref().unwrap_or(value)).map(Commas)
    }

    fn omitted() -> Option<Self> {
        Some(Commas(vec![]))
    }
}

macro_rules! whole_numbers {
    ($($kind:ty),*) => {$(
        impl Argument for $kind {
            const WANTED: &str = "a whole number";

            fn read(value: &Value) -> Option<Self> {
                value.to_string().parse().ok()
            }
        }
    )*};
}

whole_numbers!(i64, u32, usize);

impl Argument for Duration {
    const WANTED: &str = "a number of seconds";

    fn is_blank(value: &Value) -> bool {
        value.as_str() == Some("")
    }

    fn read(value: &Value) -> Option<Self> {
        Duration::try_from_secs_f64(value.to_string().parse().ok()?).ok()
    }
}

impl Argument for String {
    const WANTED: &str = "text";

    fn read(value: &Value) -> Option<Self> {
        match value {
            Value::Bytes(bytes) => String::from_utf8(bytes.clone()).ok(),
            _ => value.is_scalar().then(|| value.to_string()),
        }
    }
}

/// A value that Salt tests for truth before it uses it, so that `false`, zero and `''` leave it out.
#[derive(Clone, PartialEq)]
pub struct Filled<T = Phrase>(pub T);

impl<T: Argument> Argument for Filled<T> {
    const WANTED: &str = T::WANTED;

    fn is_blank(value: &Value) -> bool {
        !value.is_truthy()
    }

    fn read(value: &Value) -> Option<Self> {
        T::read(value).map(Filled)
    }
}

impl<T: Deref<Target = str>> Deref for Filled<T> {
    type Target = str;

    fn deref(&self) -> &str {
        &self.0
    }
}

/// Text or a number, where the word `True` can only be a mistake, such as an unquoted `on`.
#[derive(Clone)]
pub struct Phrase(pub String);

impl Argument for Phrase {
    const WANTED: &str = "text, and not true or false";

    fn read(value: &Value) -> Option<Self> {
        String::read(value).filter(|_| !matches!(value, Value::Bool(_))).map(Phrase)
    }
}

impl Deref for Phrase {
    type Target = str;

    fn deref(&self) -> &str {
        &self.0
    }
}

/// Reads an absolute path, in which `~` and `~user` are home directories.
impl Argument for PathBuf {
    const WANTED: &str = "an absolute path";

    fn is_blank(value: &Value) -> bool {
        value.as_str() == Some("")
    }

    fn read(value: &Value) -> Option<Self> {
        let text = value.as_str()?;
        let path =
            match text.strip_prefix('~').map(|rest| rest.split_once('/').unwrap_or((rest, ""))) {
                Some((user, rest)) => hostctl_system::accounts::home_of(user)?.join(rest),
                None => Path::new(text).into(),
            };
        path.is_absolute().then(|| path.components().collect())
    }
}

/// Reads a mode as octal, whether it is written `644` or `'0644'`.
impl Argument for Mode {
    const WANTED: &str = "an octal mode such as '0644'";

    fn read(value: &Value) -> Option<Self> {
        let digits = value.to_string();
        let digits = digits.trim_matches(['"', '\'']).trim_start_matches("0o");
        u32::from_str_radix(digits, 8).ok().filter(|bits| *bits <= 0o7777).map(Mode)
    }
}

impl Argument for hostctl_system::Algorithm {
    const WANTED: &str = "md5, sha1, sha224, sha256, sha384 or sha512";

    fn read(value: &Value) -> Option<Self> {
        Self::ALL.into_iter().find(|algorithm| value.as_str() == Some(algorithm.name))
    }
}

macro_rules! checked_text {
    ($(#[$note:meta])* $name:ident, $wanted:literal, $holds:expr) => {
        $(#[$note])*
        #[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
        pub struct $name(pub String);

        impl Argument for $name {
            const WANTED: &str = $wanted;

            fn read(value: &Value) -> Option<Self> {
                let text = String::read(value)?.trim_end_matches('\n').to_owned();
                $holds(text.as_str()).then_some($name(text))
            }
        }

        impl Deref for $name {
            type Target = str;

            fn deref(&self) -> &str {
                &self.0
            }
        }

        impl fmt::Display for $name {
            fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
                self.0.fmt(out)
            }
        }
    };
}

checked_text!(
    /// Text that cannot add a line to the file that it goes into.
    Line,
    "text on one line",
    |text: &str| !text.contains(['\n', '\r', '\0'])
);

checked_text!(
    /// A name that no program can take for an option, or for two names.
    Word,
    "a name without spaces that does not start with '-'",
    |text: &str| !text.is_empty()
        && !text.starts_with('-')
        && !text.contains(|next: char| next.is_whitespace() || next.is_control())
);

/// Declares an enum whose argument is one of these words, in upper or lower case.
macro_rules! choice {
    ($name:ident { $first:ident = $first_word:literal $(, $variant:ident = $word:literal)* $(,)? }) => {
        #[derive(Clone, Copy, Debug, PartialEq, Eq)]
        pub enum $name { $first, $($variant),* }

        impl $crate::arguments::Argument for $name {
            const WANTED: &str = concat!("one of '", $first_word $(, "', '", $word)*, "'");

            fn read(value: &hostctl_value::Value) -> Option<Self> {
                match value.as_str()?.to_lowercase().as_str() {
                    $first_word => Some($name::$first),
                    $($word => Some($name::$variant),)*
                    _ => None,
                }
            }
        }
    };
}

pub(crate) use choice;
