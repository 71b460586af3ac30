//! The layout of Python's `pprint`: one line if it fits, else one item a line.

use hostctl_sdk::value::python::str_repr;

use super::text::{self, is_space};
use crate::error::Result;
use crate::object::{self, Dict, Obj, View};

const WIDTH: usize = 80;

pub fn pretty(value: &Obj) -> Result<String> {
    // This fails on a value that holds itself, before the recursion below can meet it.
    value.repr()?;
    layout(&with_sorted_keys(value)?, 0, 0)
}

fn with_sorted_keys(value: &Obj) -> Result<Obj> {
    let items = || value.items()?.iter().map(with_sorted_keys).collect::<Result<Vec<_>>>();
    Ok(match value {
        Obj::List(_) => items()?.into(),
        Obj::Tuple(_) => Obj::tuple(items()?),
        Obj::Dict(dict) if !dict.ordered => {
            let by_type = |(key, _): &(Obj, Obj)| {
                let rank = if key.is_none() { 0 } else { 1 + i32::from(key.as_str().is_some()) };
                Ok(Obj::tuple([rank.into(), key.clone()]))
            };
            let pairs = object::sort(dict.pairs(), false, by_type)?.into_iter();
            Dict::from_pairs(
                pairs
                    .map(|(key, item)| Ok((key, with_sorted_keys(&item)?)))
                    .collect::<Result<Vec<_>>>()?,
            )?
            .into()
        }
        _ => value.clone(),
    })
}

/// `indent` columns precede the value, and `trailer` columns must fit after it.
fn layout(value: &Obj, indent: usize, trailer: usize) -> Result<String> {
    let flat = value.repr()?;
    if flat.chars().count() + indent + trailer <= WIDTH || value.len().unwrap_or(0) == 0 {
        return Ok(flat);
    }
    let (open, close) = match value {
        Obj::Str(text) => return Ok(long_string(text, indent, trailer)),
        Obj::Dict(dict) if dict.ordered => {
            let pairs = Obj::from(Obj::View(View::Items, dict.clone()).items()?);
            return Ok(format!(
                "OrderedDict({})",
                layout(&with_sorted_keys(&pairs)?, indent + "OrderedDict(".len(), trailer + 1)?
            ));
        }
        Obj::Dict(_) | Obj::Set(_) => ("{", "}"),
        Obj::List(_) => ("[", "]"),
        Obj::Tuple(tuple) => ("(", if tuple.items.len() == 1 { ",)" } else { ")" }),
        _ => return Ok(flat),
    };
    let entries: Vec<(String, Obj)> = match value {
        Obj::Dict(dict) => dict
            .pairs()
            .into_iter()
            .map(|(key, item)| Ok((key.repr()? + ": ", item)))
            .collect::<Result<_>>()?,
        _ => value.items()?.into_iter().map(|item| (String::new(), item)).collect(),
    };
    let line = |(index, (label, item)): (usize, &(String, Obj))| {
        let trailer = if index + 1 == entries.len() { trailer + close.len() } else { 1 };
        Ok(format!("{label}{}", layout(item, indent + 1 + label.chars().count(), trailer)?))
    };
    let lines = entries.iter().enumerate().map(line).collect::<Result<Vec<_>>>()?;
    Ok(format!("{open}{}{close}", lines.join(&format!(",\n{}", " ".repeat(indent + 1)))))
}

/// Adjacent literals, cut after line breaks and then after spaces. At the top they need brackets.
fn long_string(whole: &str, indent: usize, trailer: usize) -> String {
    let brackets = usize::from(indent == 0);
    let (mut literals, mut done) = (Vec::new(), 0);
    for line in text::lines(whole, true) {
        let mut start = 0;
        let word_starts = line
            .char_indices()
            .filter(|(at, next)| line[..*at].ends_with(is_space) && !is_space(*next));
        let ends: Vec<usize> = word_starts.map(|(at, _)| at).chain([line.len()]).collect();
        for pair in ends.windows(2) {
            let after = if done + pair[1] == whole.len() { trailer + brackets } else { 0 };
            if str_repr(&line[start..pair[1]]).chars().count() + indent + brackets + after > WIDTH {
                literals.push(str_repr(&line[start..pair[0]]));
                start = pair[0];
            }
        }
        literals.push(str_repr(&line[start..]));
        done += line.len();
    }
    let joined = literals.join(&format!("\n{}", " ".repeat(indent + brackets)));
    if brackets == 1 && literals.len() > 1 { format!("({joined})") } else { joined }
}
