//! Salt's filters for regular expressions.

use hostctl_data::regex::{Flags, Groups, Regex, whole};

use crate::builtin::{Args, Registry};
use crate::error::{Result, error, fail};
use crate::eval::Vm;
use crate::object::Obj;

pub const FILTERS: Registry = &[
    ("regex_replace", replace),
    ("regex_match", match_start),
    ("regex_search", |vm, args| find(vm, args, false)),
    ("regex_escape", |_, args| {
        let escaped = |next: char| {
            "()[]{}?*+-|^$\\.&~# \t\n\r\x0b\x0c"
                .contains(next)
                .then_some('\\')
                .into_iter()
                .chain([next])
        };
        Ok(args.one()?.str()?.chars().flat_map(escaped).collect::<String>().into())
    }),
];

fn flags(ignore_case: &Obj, multiline: &Obj) -> Result<Flags> {
    Ok(Flags { ignore_case: ignore_case.truth()?, multiline: multiline.truth()? })
}

pub fn match_start(vm: &Vm, args: Args) -> Result<Obj> {
    find(vm, args, true)
}

/// The groups of the first match, or the whole match if the pattern has none.
fn find(vm: &Vm, args: Args, at_start: bool) -> Result<Obj> {
    let [text, pattern, ignore_case, multiline] =
        args.bind(["txt", "rgx", "ignorecase?", "multiline?"])?;
    let (regex, text) = (vm.regex(pattern.str()?, flags(&ignore_case, &multiline)?)?, text.str()?);
    let Some(groups) = if at_start { regex.match_start(text) } else { regex.search(text, 0) }?
    else {
        return Ok(Obj::None);
    };
    let shown = groups.iter().skip(usize::from(groups.len() > 1));
    Ok(Obj::tuple(
        shown.map(|group| group.clone().map(|range| &text[range]).into()).collect::<Vec<_>>(),
    ))
}

enum Piece {
    Literal(char),
    Group(usize),
}

fn replace(vm: &Vm, args: Args) -> Result<Obj> {
    let [text, pattern, replacement, ignore_case, multiline] =
        args.bind(["txt", "rgx", "val", "ignorecase?", "multiline?"])?;
    let (regex, text) = (vm.regex(pattern.str()?, flags(&ignore_case, &multiline)?)?, text.str()?);
    let pieces = parse_replacement(replacement.str()?, &regex)?;
    let (mut out, mut done) = (String::new(), 0);
    for groups in regex.search_all(text)? {
        out.push_str(&text[done..whole(&groups).start]);
        expand(&pieces, &groups, text, &mut out);
        done = whole(&groups).end;
    }
    Ok((out + &text[done..]).into())
}

fn expand(pieces: &[Piece], groups: &Groups, text: &str, out: &mut String) {
    for piece in pieces {
        match piece {
            Piece::Literal(character) => out.push(*character),
            Piece::Group(index) => out.push_str(&text[groups[*index].clone().unwrap_or_default()]),
        }
    }
}

fn parse_replacement(mut rest: &str, regex: &Regex) -> Result<Vec<Piece>> {
    let group = |name: &str| {
        let index = name
            .parse()
            .ok()
            .or_else(|| regex.group_named(name))
            .filter(|index| *index <= regex.group_count());
        index.map(Piece::Group).ok_or_else(|| {
            error!("the replacement refers to a group that the pattern does not have")
        })
    };
    let mut pieces = Vec::new();
    while let Some((literal, escape)) = rest.split_once('\\') {
        pieces.extend(literal.chars().map(Piece::Literal));
        let digits = |radix, most| {
            escape.chars().take(most).take_while(|digit| digit.is_digit(radix)).count()
        };
        let named = escape.strip_prefix("g<").and_then(|after| Some(after.split_once('>')?.0));
        let control = escape.chars().next().and_then(|letter| "abfnrtv\\".find(letter));
        let (piece, length) = match (named, control) {
            (Some(name), _) => (group(name)?, name.len() + "g<>".len()),
            (_, Some(index)) => (Piece::Literal(b"\x07\x08\x0c\n\r\t\x0b\\"[index].into()), 1),
            _ if escape.starts_with('0') || digits(8, 3) == 3 => {
                let code = u8::from_str_radix(&escape[..digits(8, 3)], 8)
                    .map_err(|_| error!("an octal escape is above \\377"))?;
                (Piece::Literal(code.into()), digits(8, 3))
            }
            _ if digits(10, 2) > 0 => (group(&escape[..digits(10, 2)])?, digits(10, 2)),
            _ if escape.starts_with(|next: char| !next.is_ascii_alphabetic()) => {
                (Piece::Literal('\\'), 0)
            }
            _ => fail!("the replacement has a backslash that starts no known escape"),
        };
        pieces.push(piece);
        rest = &escape[length..];
    }
    pieces.extend(rest.chars().map(Piece::Literal));
    Ok(pieces)
}
