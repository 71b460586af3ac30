use std::rc::Rc;

use super::text::{self, is_space};
use super::{codec, format, sequence};
use crate::builtin::{Args, Registry};
use crate::error::{Result, error, fail};
use crate::eval::Vm;
use crate::object::{Dict, Obj};

pub const METHODS: Registry = &[
    ("format", format::method),
    ("split", |_, args| split(args, false)),
    ("join", join),
    ("replace", replace),
    ("startswith", |_, args| has_affix(args, |text, prefix| text.starts_with(prefix))),
    ("endswith", |_, args| has_affix(args, |text, suffix| text.ends_with(suffix))),
    ("lower", |_, args| convert(args, str::to_lowercase)),
    ("upper", |_, args| convert(args, str::to_uppercase)),
    ("strip", |_, args| strip(args, true, true)),
    ("lstrip", |_, args| strip(args, true, false)),
    ("rstrip", |_, args| strip(args, false, true)),
    ("rsplit", |_, args| split(args, true)),
    ("splitlines", |_, args| {
        let [this, keep_ends] = args.bind(["self", "keepends?"])?;
        Ok(text::lines(this.str()?, keep_ends.truth()?)
            .into_iter()
            .map(|line| this.same_kind(line))
            .collect())
    }),
    ("partition", |_, args| partition(args, false)),
    ("rpartition", |_, args| partition(args, true)),
    ("removeprefix", |_, args| remove_affix(args, |text, prefix| text.strip_prefix(prefix))),
    ("removesuffix", |_, args| remove_affix(args, |text, suffix| text.strip_suffix(suffix))),
    ("find", |_, args| Ok(find(args, false)?.map_or(Obj::Int(-1), Obj::from))),
    ("rfind", |_, args| Ok(find(args, true)?.map_or(Obj::Int(-1), Obj::from))),
    ("index", |_, args| {
        find(args, false)?
            .map(Obj::from)
            .ok_or_else(|| error!("index() did not find the substring"))
    }),
    ("rindex", |_, args| {
        find(args, true)?
            .map(Obj::from)
            .ok_or_else(|| error!("rindex() did not find the substring"))
    }),
    ("count", |_, args| {
        let (wanted, window) = window(args)?;
        let wanted = wanted.str()?;
        Ok(window.map_or(0, |(_, text)| text.matches(wanted).count()).into())
    }),
    ("capitalize", |_, args| convert(args, text::capitalize)),
    ("title", |_, args| convert(args, text::title)),
    ("casefold", |_, args| {
        convert(args, |text| text.to_uppercase().chars().flat_map(char::to_lowercase).collect())
    }),
    ("swapcase", |_, args| convert(args, swap_case)),
    ("center", |_, args| justify(args, text::center)),
    ("ljust", |_, args| {
        justify(args, |text, width, fill| text::pad(text, fill, 0, text::shortfall(text, width)))
    }),
    ("rjust", |_, args| {
        justify(args, |text, width, fill| text::pad(text, fill, text::shortfall(text, width), 0))
    }),
    ("zfill", |_, args| justify(args, zero_fill)),
    ("expandtabs", expand_tabs),
    ("encode", codec::encode),
    ("format_map", format::method_with_map),
    ("maketrans", make_table),
    ("translate", translate),
    ("isalnum", |_, args| consists_of(args, |next| next != '_' && text::is_word(next))),
    ("isalpha", |_, args| consists_of(args, text::is_letter)),
    ("isdecimal", |_, args| consists_of(args, text::is_decimal)),
    ("isdigit", |_, args| {
        consists_of(args, |digit| digit.is_numeric() && !('¼'..='¾').contains(&digit))
    }),
    ("isnumeric", |_, args| consists_of(args, char::is_numeric)),
    ("isspace", |_, args| consists_of(args, is_space)),
    ("isascii", |_, args| holds(args, str::is_ascii)),
    ("islower", |_, args| holds(args, text::is_lower)),
    ("isupper", |_, args| holds(args, text::is_upper)),
    ("istitle", |_, args| {
        holds(args, |text| text.contains(text::is_cased) && text::title(text) == text)
    }),
    ("isprintable", |_, args| {
        holds(args, |text| text.chars().all(hostctl_sdk::value::python::is_printable))
    }),
    ("isidentifier", |_, args| {
        holds(args, |text| {
            text.starts_with(|first: char| !first.is_numeric()) && text.chars().all(text::is_word)
        })
    }),
];

fn convert(args: Args, change: fn(&str) -> String) -> Result<Obj> {
    let this = args.one()?;
    Ok(this.same_kind(change(this.str()?)))
}

fn holds(args: Args, test: impl Fn(&str) -> bool) -> Result<Obj> {
    Ok(test(args.one()?.str()?).into())
}

fn consists_of(args: Args, test: fn(char) -> bool) -> Result<Obj> {
    holds(args, |text| !text.is_empty() && text.chars().all(test))
}

/// Text that is about to become part of `this`, which escapes it if it is markup.
fn addition(this: &Obj, added: &Obj) -> Result<Rc<str>> {
    if matches!(this, Obj::Markup(_)) {
        added.escaped()
    } else {
        added.str().and_then(|_| added.text())
    }
}

fn join(_: &Vm, args: Args) -> Result<Obj> {
    let [this, items] = args.bind(["self", "iterable"])?;
    let parts =
        items.items()?.iter().map(|item| addition(&this, item)).collect::<Result<Vec<_>>>()?;
    Ok(this.same_kind(parts.join(this.str()?)))
}

fn replace(_: &Vm, args: Args) -> Result<Obj> {
    let [this, old, new, count] = args.bind(["self", "old", "new", "count?"])?;
    let count = usize::try_from(count.or(-1).int()?).unwrap_or(usize::MAX);
    Ok(this.same_kind(this.str()?.replacen(old.str()?, &addition(&this, &new)?, count)))
}

fn separator(given: &Obj) -> Result<&str> {
    Some(given.str()?)
        .filter(|separator| !separator.is_empty())
        .ok_or_else(|| error!("the separator is empty"))
}

fn split(args: Args, from_end: bool) -> Result<Obj> {
    let [this, on, limit] = args.bind(["self", "sep?", "maxsplit?"])?;
    let (mut rest, limit) =
        (this.str()?, usize::try_from(limit.or(-1).int()?).unwrap_or(usize::MAX - 1));
    let mut parts = Vec::new();
    match on.given().map(separator).transpose()? {
        Some(on) if from_end => parts.extend(rest.rsplitn(limit + 1, on)),
        Some(on) => parts.extend(rest.splitn(limit + 1, on)),
        None => loop {
            rest = if from_end {
                rest.trim_end_matches(is_space)
            } else {
                rest.trim_start_matches(is_space)
            };
            let cut = if from_end {
                rest.rsplit_once(is_space).map(|(a, b)| (b, a))
            } else {
                rest.split_once(is_space)
            };
            let Some((word, others)) = cut.filter(|_| parts.len() < limit) else {
                parts.extend(Some(rest).filter(|rest| !rest.is_empty()));
                break;
            };
            parts.push(word);
            rest = others;
        },
    }
    if from_end {
        parts.reverse();
    }
    Ok(parts.into_iter().map(|part| this.same_kind(part)).collect())
}

fn partition(args: Args, from_end: bool) -> Result<Obj> {
    let [this, on] = args.bind(["self", "sep"])?;
    let (text, on) = (this.str()?, separator(&on)?);
    let parts = match if from_end { text.rsplit_once(on) } else { text.split_once(on) } {
        Some((before, after)) => [before, on, after],
        None if from_end => ["", "", text],
        None => [text, "", ""],
    };
    Ok(Obj::tuple(parts.map(|part| this.same_kind(part))))
}

fn strip(args: Args, start: bool, end: bool) -> Result<Obj> {
    let [this, characters] = args.bind(["self", "chars?"])?;
    let characters = characters.given().map(Obj::str).transpose()?;
    let goes =
        |character| characters.map_or(is_space(character), |listed| listed.contains(character));
    let text = if start { this.str()?.trim_start_matches(goes) } else { this.str()? };
    Ok(this.same_kind(if end { text.trim_end_matches(goes) } else { text }))
}

fn remove_affix(args: Args, remove: for<'a> fn(&'a str, &str) -> Option<&'a str>) -> Result<Obj> {
    let [this, affix] = args.bind(["self", "affix"])?;
    Ok(remove(this.str()?, affix.str()?).map_or_else(|| this.clone(), |rest| this.same_kind(rest)))
}

/// The part of a string between `start` and `end`, and where it begins.
type Window = (usize, Rc<str>);

/// What a search looks for, and where. There is no window if it would start past its own end.
fn window(args: Args) -> Result<(Obj, Option<Window>)> {
    let [this, wanted, start, end] = args.bind(["self", "sub", "start?", "end?"])?;
    if start.is_none() && end.is_none() {
        return Ok((wanted, Some((0, this.text()?))));
    }
    let (first, bounds) = (start.int_or(0)?, [start, end, Obj::None]);
    let range = sequence::selection(this.len()?, &bounds)?;
    let text = sequence::slice(&this, bounds)?.text()?;
    Ok((wanted, (first.max(range.start) <= range.stop).then_some((range.start as usize, text))))
}

fn has_affix(args: Args, test: fn(&str, &str) -> bool) -> Result<Obj> {
    let (wanted, window) = window(args)?;
    let options = if let Obj::Tuple(tuple) = &wanted {
        &tuple.items[..]
    } else {
        std::slice::from_ref(&wanted)
    };
    for option in options {
        let affix = option.str()?;
        if window.as_ref().is_some_and(|(_, text)| test(text, affix)) {
            return Ok(true.into());
        }
    }
    Ok(false.into())
}

fn find(args: Args, from_end: bool) -> Result<Option<usize>> {
    let (wanted, window) = window(args)?;
    let wanted = wanted.str()?;
    Ok(window.and_then(|(skipped, text)| {
        let at = if from_end { text.rfind(wanted) } else { text.find(wanted) }?;
        Some(skipped + text[..at].chars().count())
    }))
}

fn swap_case(text: &str) -> String {
    let swap = |letter: char| {
        if letter.is_uppercase() {
            letter.to_lowercase().to_string()
        } else {
            letter.to_uppercase().to_string()
        }
    };
    text.chars().map(swap).collect()
}

fn justify(args: Args, pad: fn(&str, usize, char) -> String) -> Result<Obj> {
    let [this, width, fill] = args.bind(["self", "width", "fillchar?"])?;
    let Ok(fill) = fill.or(" ").str()?.parse() else {
        fail!("the fill must be exactly one character")
    };
    Ok(this.same_kind(pad(this.str()?, width.int().and_then(|_| width.size_or(0))?, fill)))
}

fn zero_fill(text: &str, width: usize, _: char) -> String {
    let (sign, digits) = text.split_at(usize::from(text.starts_with(['+', '-'])));
    sign.to_owned() + &text::pad(digits, '0', text::shortfall(text, width), 0)
}

fn expand_tabs(_: &Vm, args: Args) -> Result<Obj> {
    let [this, size] = args.bind(["self", "tabsize?"])?;
    Ok(this.same_kind(super::textwrap::expand_tabs(this.str()?, size.size_or(8)?)))
}

fn code_point(character: char) -> Obj {
    Obj::Int(u32::from(character).into())
}

fn make_table(_: &Vm, args: Args) -> Result<Obj> {
    let [_, from, to, removed] = args.bind(["self", "x", "y?", "z?"])?;
    let pairs: Vec<_> = if to.is_absent() {
        let key = |key: Obj| {
            key.as_str().and_then(|key| key.parse().ok()).map_or(key.clone(), code_point)
        };
        from.dict()?.pairs().into_iter().map(|(from, to)| (key(from), to)).collect()
    } else if from.len()? == to.len()? {
        let swapped = from.str()?.chars().map(code_point).zip(to.str()?.chars().map(code_point));
        swapped
            .chain(removed.str_or("")?.chars().map(|character| (code_point(character), Obj::None)))
            .collect()
    } else {
        fail!("maketrans() needs two strings of one length");
    };
    Ok(Dict::from_pairs(pairs)?.into())
}

fn translate(_: &Vm, args: Args) -> Result<Obj> {
    let [this, table] = args.bind(["self", "table"])?;
    let mut out = String::new();
    for character in this.str()?.chars() {
        match table.dict()?.get(&code_point(character))? {
            None => out.push(character),
            Some(Obj::Int(code)) => out.push(format::character(code)?),
            Some(replacement) => out.push_str(replacement.str_or("")?),
        }
    }
    Ok(this.same_kind(out))
}
