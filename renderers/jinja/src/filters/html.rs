//! Jinja's filters for HTML and URLs.

use std::collections::BTreeSet;

use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, percent_encode};

use crate::builtin::{Args, Registry};
use crate::error::{Result, fail};
use crate::eval::Vm;
use crate::object::Obj;
use crate::python::text;

pub const FILTERS: Registry = &[
    ("escape", |_, args| args.one()?.escaped().map(Obj::Markup)),
    ("e", |_, args| args.one()?.escaped().map(Obj::Markup)),
    ("forceescape", |_, args| Obj::Str(args.one()?.text()?).escaped().map(Obj::Markup)),
    ("safe", |_, args| args.one()?.text().map(Obj::Markup)),
    ("striptags", |_, args| {
        let bare = remove_spans(&remove_spans(&args.one()?.text()?, "<!--", "-->"), "<", ">");
        Ok(html_escape::decode_html_entities(&text::words(&bare).collect::<Vec<_>>().join(" "))
            .as_ref()
            .into())
    }),
    ("urlencode", url_encode),
    ("urlize", link_urls),
    ("xmlattr", attributes),
];

const RESERVED: &AsciiSet = &NON_ALPHANUMERIC.remove(b'_').remove(b'.').remove(b'-').remove(b'~');

fn remove_spans(mut rest: &str, open: &str, close: &str) -> String {
    let mut out = String::new();
    while let Some((before, (_, after))) =
        rest.find(open).and_then(|at| Some((&rest[..at], rest[at..].split_once(close)?)))
    {
        out.push_str(before);
        rest = after;
    }
    out + rest
}

fn html(vm: &Vm, text: String) -> Obj {
    if vm.autoescape.get() { Obj::Markup(text.into()) } else { text.into() }
}

fn url_encode(_: &Vm, args: Args) -> Result<Obj> {
    let encode = |value: &Obj| {
        let value = if let Obj::Bytes(_) = value { value.clone() } else { value.stringified()? };
        Result::Ok(percent_encode(value.bytes()?, RESERVED).to_string())
    };
    let pairs = match args.one()? {
        Obj::Dict(dict) => dict.pairs(),
        single if single.as_str().is_some() || !single.is_iterable() => {
            return Ok(encode(&single)?.replace("%2F", "/").into());
        }
        pairs => pairs.items()?.iter().map(Obj::pair).collect::<Result<_>>()?,
    };
    let fields =
        pairs.iter().map(|(name, value)| Ok(format!("{}={}", encode(name)?, encode(value)?)));
    Ok(fields.collect::<Result<Vec<_>>>()?.join("&").replace("%20", "+").into())
}

fn attributes(vm: &Vm, args: Args) -> Result<Obj> {
    let [values, leading_space] = args.bind(["d", "autospace?"])?;
    let mut out = String::new();
    for (name, value) in
        values.dict()?.pairs().iter().filter(|(_, value)| !value.is_none() && !value.is_undefined())
    {
        if name
            .str()?
            .contains(|character| matches!(character, ' ' | '\t'..='\r' | '/' | '>' | '='))
        {
            fail!("{} cannot be the name of an attribute", name.as_key_in_error());
        }
        out += &format!(" {}=\"{}\"", name.escaped()?, value.escaped()?);
    }
    Ok(html(vm, if leading_space.or(true).truth()? { out } else { out.trim_start().into() }))
}

fn link_urls(vm: &Vm, args: Args) -> Result<Obj> {
    let [value, limit, no_follow, target, relation, schemes] =
        args.bind(["value", "trim_url_limit?", "nofollow?", "target?", "rel?", "extra_schemes?"])?;
    let mut relations: BTreeSet<_> =
        text::words(relation.str_or("")?).chain(["noopener"]).collect();
    relations.extend(no_follow.truth()?.then_some("nofollow"));
    let mut extras =
        format!(" rel=\"{}\"", Obj::from(Vec::from_iter(relations).join(" ")).escaped()?);
    if target.truth()? {
        extras += &format!(" target=\"{}\"", target.escaped()?);
    }
    let (limit, schemes) =
        (limit.size_or(i64::MAX)?, schemes.given().map_or(Ok(vec![]), Obj::items)?);
    let mut out = String::new();
    for piece in value.escaped()?.split_inclusive(text::is_space) {
        let (before, word, after) = without_punctuation(piece);
        let address = word.strip_prefix("mailto:").or(Some(word).filter(|word| {
            !word.contains(':') && !word.starts_with(['@']) && !word.starts_with("www.")
        }));
        let link = if is_web_address(word) {
            let scheme = if word.starts_with("http://") || word.starts_with("https://") {
                ""
            } else {
                "https://"
            };
            let (shown, cut) = text::split_at_char(word, limit);
            format!(
                "<a href=\"{scheme}{word}\"{extras}>{shown}{}</a>",
                if cut.is_empty() { "" } else { "..." }
            )
        } else if let Some(address) = address.filter(|address| is_mail_address(address)) {
            format!("<a href=\"mailto:{address}\">{address}</a>")
        } else if schemes
            .iter()
            .filter_map(Obj::as_str)
            .any(|scheme| word.len() > scheme.len() && word.starts_with(scheme))
        {
            format!("<a href=\"{word}\"{extras}>{word}</a>")
        } else {
            word.into()
        };
        out.extend([before, &link, after]);
    }
    Ok(html(vm, out))
}

/// Splits off what surrounds an address in prose. A bracket that the address opens stays with it.
fn without_punctuation(piece: &str) -> (&str, &str, &str) {
    let mut word = piece;
    while let Some(rest) = ["(", "<", "&lt;"].iter().find_map(|mark| word.strip_prefix(mark)) {
        word = rest;
    }
    let (before, rest) = piece.split_at(piece.len() - word.len());
    word = word.trim_end_matches(text::is_space);
    while let Some(shorter) =
        [")", ">", ".", ",", "&gt;"].iter().find_map(|mark| word.strip_suffix(mark))
    {
        word = shorter;
    }
    for (open, close) in [("(", ")"), ("<", ">"), ("&lt;", "&gt;")] {
        let opened = word.matches(open).count();
        if opened > word.matches(close).count()
            && let Some((at, _)) = rest[word.len()..].match_indices(close).take(opened).last()
        {
            word = &rest[..word.len() + at + close.len()];
        }
    }
    (before, word, &rest[word.len()..])
}

fn is_web_address(word: &str) -> bool {
    let word = word.to_lowercase();
    let after_scheme = word.strip_prefix("http://").or(word.strip_prefix("https://"));
    let authority = after_scheme.unwrap_or(&word).split(['/', '?', '#']).next().unwrap_or_default();
    let is_port = |port: &str| {
        (1..=5).contains(&port.len()) && port.bytes().all(|digit| digit.is_ascii_digit())
    };
    let host = authority
        .rsplit_once(':')
        .filter(|(_, port)| is_port(port))
        .map_or(authority, |(host, _)| host);
    let labels: Vec<&str> = host.split('.').collect();
    let Some((last, others)) = labels.split_last() else { return false };
    let is_label = |label: &&str| {
        !label.is_empty() && label.chars().all(|next| text::is_word(next) || "%-".contains(next))
    };
    let is_suffix = (last.len() > 1 && last.bytes().all(|letter| letter.is_ascii_lowercase()))
        || last.starts_with("xn--");
    let is_well_known = ["com", "net", "int", "edu", "gov", "org", "info", "mil"].contains(last);
    let is_name = labels.iter().all(is_label)
        && ((is_suffix && (after_scheme.is_some() || host.starts_with("www.")))
            || (is_well_known && !others.is_empty() && others.iter().all(|label| label.len() > 1)));
    is_name
        || (after_scheme.is_some()
            && host.trim_matches(['[', ']']).parse::<std::net::IpAddr>().is_ok())
}

fn is_mail_address(word: &str) -> bool {
    let Some((user, (name, suffix))) =
        word.rsplit_once('@').and_then(|(user, host)| Some((user, host.rsplit_once('.')?)))
    else {
        return false;
    };
    !user.is_empty()
        && name.starts_with(text::is_word)
        && name.chars().all(|next| text::is_word(next) || ".-".contains(next))
        && !suffix.is_empty()
        && suffix.chars().all(text::is_word)
}
