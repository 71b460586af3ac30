//! Salt's filters for text.

use hostctl_data::regex::{Flags, whole};
use hostctl_data::{glob, path};

use super::any;
use crate::builtin::{Args, Registry};
use crate::error::{Result, error, fail};
use crate::eval::Vm;
use crate::object::Obj;
use crate::python::{codec, text};

pub const FILTERS: Registry = &[
    ("quote", |_, args| {
        let value = args.one()?;
        let word = if value.truth()? { value.str()? } else { "" };
        let is_safe = !word.is_empty()
            && word.chars().all(|next| next.is_ascii_alphanumeric() || "_@%+=:,./-".contains(next));
        let quoted = match &value {
            _ if is_safe => return Ok(value),
            // Quotes that are joined to markup, such as the result of `| json`, are escaped.
            Obj::Markup(_) if !word.is_empty() => {
                format!("&#39;{}&#39;", word.replace('\'', "&#39;&#34;&#39;&#34;&#39;"))
            }
            _ => return Ok(format!("'{}'", word.replace('\'', r#"'"'"'"#)).into()),
        };
        Ok(value.same_kind(quoted))
    }),
    ("skip", |_, args| args.one().map(|_| "".into())),
    ("to_bytes", codec::encode),
    ("contains_whitespace", |_, args| Ok(args.one()?.str()?.contains(text::is_space).into())),
    ("path_join", path_join),
    ("to_snake_case", snake_case),
    ("to_camelcase", |_, args| {
        let [name, capital] = args.bind(["snake_input", "uppercamel?"])?;
        let capital = capital.truth()?;
        let word = |(index, word): (usize, &str)| {
            if index > 0 || capital { text::capitalize(word) } else { word.into() }
        };
        let mut words = name.str()?.split('_').enumerate().map(word);
        continued(&name, words.next().unwrap_or_default(), words.collect())
    }),
    ("check_whitelist_blacklist", is_allowed),
    ("mac_str_to_bytes", |_, args| {
        let address = args.one()?;
        let address = address.str()?;
        let digits = if address.len() == 17 {
            address.replace(address.get(2..3).unwrap_or(":"), "")
        } else {
            address.into()
        };
        let number = u64::from_str_radix(&digits, 16).ok().filter(|_| digits.len() == 12);
        Ok(Obj::Bytes(
            number.ok_or_else(|| error!("the text is not a MAC address"))?.to_be_bytes()[2..]
                .into(),
        ))
    }),
];

/// Unlike Python's join, a later part that starts with a slash does not discard the earlier ones.
fn path_join(_: &Vm, mut args: Args) -> Result<Obj> {
    args.keyword("use_posixpath");
    let parts = args
        .rest()?
        .iter()
        .map(|part| part.str().map(path::normalize))
        .collect::<Result<Vec<_>>>()?;
    let joined =
        parts.into_iter().reduce(|base, next| path::join(&base, next.trim_start_matches('/')));
    Ok(path::normalize(&joined.unwrap_or_default()).into())
}

fn snake_case(_: &Vm, args: Args) -> Result<Obj> {
    let name = args.one()?;
    let letters: Vec<char> = name.str()?.chars().collect();
    if letters.is_empty() {
        fail!("to_snake_case() was given an empty string");
    }
    let is_small = |index: usize| letters.get(index).is_some_and(|letter| letter.is_lowercase());
    let rest = letters.iter().enumerate().skip(1).flat_map(|(index, letter)| {
        let starts_word = letter.is_uppercase() && (is_small(index - 1) || is_small(index + 1));
        starts_word.then_some('_').into_iter().chain(letter.to_lowercase())
    });
    continued(&name, letters[0].to_lowercase().collect(), rest.collect())
}

/// In Salt, a `start` that was cut from markup is markup too, and escapes what is added to it.
fn continued(source: &Obj, start: String, rest: String) -> Result<Obj> {
    Ok(match source {
        Obj::Markup(_) => Obj::Markup((start + &Obj::from(rest).escaped()?).into()),
        _ => (start + &rest).into(),
    })
}

/// Each entry of either list is tried as a glob and as a regular expression.
fn is_allowed(vm: &Vm, args: Args) -> Result<Obj> {
    let [value, allowed, refused] = args.bind(["value", "whitelist?", "blacklist?"])?;
    let matches = |pattern: &Obj| {
        let Some((pattern, text)) = pattern.as_str().zip(value.as_str()) else { return Ok(false) };
        let as_regex = vm.regex(&format!(r"{pattern}\Z"), Flags::default()).ok();
        let found = as_regex.and_then(|regex| regex.search(text, 0).ok()?);
        Ok(glob::matches(pattern, text) || found.is_some_and(|groups| whole(&groups).start == 0))
    };
    let listed = |patterns: &Obj| {
        if patterns.as_str().is_some() { matches(patterns) } else { any(patterns, matches) }
    };
    Ok((!(refused.truth()? && listed(&refused)?) && (!allowed.truth()? || listed(&allowed)?))
        .into())
}
