//! Jinja's filters for text.

use crate::builtin::{Args, Registry};
use crate::error::{Result, fail};
use crate::eval::Vm;
use crate::object::{Dict, Obj};
use crate::python::arithmetic::Operator;
use crate::python::textwrap::Wrapper;
use crate::python::{self, percent, pprint, text};

pub const FILTERS: Registry = &[
    ("string", |_, args| args.one()?.stringified()),
    ("lower", as_method),
    ("upper", as_method),
    ("capitalize", as_method),
    ("trim", |vm, args| as_method(vm, Args { callee: "strip", ..args })),
    ("center", |_, args| {
        let [value, width] = args.bind(["value", "width?"])?;
        Ok(value.same_kind(text::center(&value.text()?, width.size_or(80)?, ' ')))
    }),
    ("replace", replace),
    ("indent", indent),
    ("format", format),
    ("title", |_, args| {
        let starts_word = |character| text::is_space(character) || "-({[<".contains(character);
        let titled = |word: &str| {
            let (first, rest) = text::split_at_char(word, 1);
            first.to_uppercase() + &rest.to_lowercase()
        };
        Ok(args.one()?.text()?.split_inclusive(starts_word).map(titled).collect::<String>().into())
    }),
    ("truncate", truncate),
    ("wordwrap", word_wrap),
    ("wordcount", |_, args| {
        Ok(args
            .one()?
            .text()?
            .split(|next| !text::is_word(next))
            .filter(|word| !word.is_empty())
            .count()
            .into())
    }),
    ("pprint", |_, args| Ok(pprint::pretty(&args.one()?)?.into())),
];

/// Turns the subject into a string, and calls the method that has the filter's name.
fn as_method(vm: &Vm, mut args: Args) -> Result<Obj> {
    args.positional[0] = args.positional[0].stringified()?;
    python::method(&args.positional[0], args.callee)
        .expect("only string methods are registered this way")
        .call(vm, args)
}

fn replace(vm: &Vm, args: Args) -> Result<Obj> {
    let [subject, old, new, count] = args.bind(["s", "old", "new", "count?"])?;
    let markup = vm.autoescape.get()
        && [&subject, &old, &new].iter().any(|part| matches!(part, Obj::Markup(_)));
    let subject = if markup { Obj::Markup(subject.escaped()?) } else { subject.text()?.into() };
    let positional =
        vec![subject, old.stringified()?, new.stringified()?, count.int_or(-1)?.into()];
    as_method(vm, Args { callee: "replace", positional, keywords: vec![] })
}

fn indent(_: &Vm, args: Args) -> Result<Obj> {
    let [subject, width, first, blank] = args.bind(["s", "width?", "first?", "blank?"])?;
    let margin = if let Some(margin) = width.as_str() {
        margin.into()
    } else {
        " ".repeat(width.size_or(4)?)
    };
    let (first, blank) = (first.truth()?, blank.truth()?);
    let ended = format!("{}\n", subject.str()?);
    let indented = |(index, line): (usize, &str)| {
        let wanted = if index == 0 { first } else { blank || !line.is_empty() };
        [if wanted { &margin } else { "" }, line].concat()
    };
    Ok(subject.same_kind(
        text::lines(&ended, false)
            .into_iter()
            .enumerate()
            .map(indented)
            .collect::<Vec<_>>()
            .join("\n"),
    ))
}

fn format(_: &Vm, mut args: Args) -> Result<Obj> {
    let template = args.positional.remove(0).stringified()?;
    let values = match (args.positional, args.keywords) {
        (positional, keywords) if keywords.is_empty() => Obj::tuple(positional),
        (positional, keywords) if positional.is_empty() => Dict::from_names(keywords).into(),
        _ => fail!("format() takes positional arguments or named ones, not both"),
    };
    percent::format(&template, &values)
}

fn truncate(_: &Vm, args: Args) -> Result<Obj> {
    let [subject, length, within_word, end, leeway] =
        args.bind(["s", "length?", "killwords?", "end?", "leeway?"])?;
    let (length, end, leeway) = (length.int_or(255)?, end.or("..."), leeway.int_or(5)?);
    let room = usize::try_from(length.saturating_sub(end.len()? as i64));
    let Some(room) = room.ok().filter(|_| leeway >= 0) else {
        fail!("truncate() needs a length that holds its ending, and a leeway that is not negative");
    };
    if subject.len()? as i64 <= length.saturating_add(leeway) {
        return Ok(subject);
    }
    let head = text::split_at_char(subject.str()?, room).0;
    let head = if within_word.truth()? {
        head
    } else {
        head.rsplit_once(' ').map_or(head, |(words, _)| words)
    };
    Operator::Add.apply(&subject.same_kind(head), &end)
}

fn word_wrap(vm: &Vm, args: Args) -> Result<Obj> {
    let [subject, width, long_words, newline, hyphens] =
        args.bind(["s", "width?", "break_long_words?", "wrapstring?", "break_on_hyphens?"])?;
    let wrapper = Wrapper {
        width: width.size_or(79)?,
        break_long_words: long_words.or(true).truth()?,
        break_on_hyphens: hyphens.or(true).truth()?,
    };
    if wrapper.width == 0 && !subject.str()?.is_empty() {
        fail!("wordwrap() needs a width above zero");
    }
    let newline = newline.str_or(vm.newline())?;
    let paragraphs =
        text::lines(subject.str()?, false).into_iter().map(|line| wrapper.wrap(line).join(newline));
    Ok(paragraphs.collect::<Vec<_>>().join(newline).into())
}
