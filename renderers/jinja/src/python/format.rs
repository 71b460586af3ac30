//! `str.format`.

use std::rc::Rc;

use hostctl_sdk::value::python::push_escape;

use super::dict_methods::missing;
use super::number::Number;
use super::spec::{Spec, take_number, take_one_of};
use crate::builtin::Args;
use crate::error::{Result, error, fail};
use crate::eval::Vm;
use crate::object::{Dict, Obj};

pub fn method(vm: &Vm, mut args: Args) -> Result<Obj> {
    run(vm, &args.positional.remove(0), &args.positional, Dict::from_names(args.keywords))
}

pub fn method_with_map(vm: &Vm, args: Args) -> Result<Obj> {
    let [template, names] = args.bind(["self", "mapping"])?;
    run(vm, &template, &[], names.dict()?.clone())
}

fn run(vm: &Vm, template: &Obj, positional: &[Obj], names: Rc<Dict>) -> Result<Obj> {
    let escapes = matches!(template, Obj::Markup(_));
    let mut formatter =
        Formatter { vm, positional, names, escapes, numbered: false, unnumbered: 0 };
    Ok(template.same_kind(formatter.expand(template.str()?, 2)?))
}

struct Formatter<'a> {
    vm: &'a Vm,
    positional: &'a [Obj],
    names: Rc<Dict>,
    escapes: bool,
    numbered: bool,
    /// How many `{}` fields there have been.
    unnumbered: usize,
}

impl Formatter<'_> {
    fn expand(&mut self, mut rest: &str, depth: usize) -> Result<String> {
        let mut out = String::new();
        while let Some(at) = rest.find(['{', '}']) {
            let (brace, after) = rest[at..].split_at(1);
            out.push_str(&rest[..at]);
            if let Some(after) = after.strip_prefix(brace) {
                out.push_str(brace);
                rest = after;
                continue;
            }
            let mut open = 1;
            let closes = |character| {
                open += i32::from(character == '{') - i32::from(character == '}');
                open == 0
            };
            let Some((field, after)) =
                after.split_once(closes).filter(|_| brace == "{" && depth > 0)
            else {
                fail!("the format string has an unmatched '{brace}'");
            };
            out.push_str(&self.field(field, depth)?);
            rest = after;
        }
        Ok(out + rest)
    }

    fn field(&mut self, field: &str, depth: usize) -> Result<String> {
        let mut bracketed = false;
        let ends_name = |character| {
            bracketed = (bracketed || character == '[') && character != ']';
            !bracketed && matches!(character, '!' | ':')
        };
        let (name, mut rest) = field.split_at(field.find(ends_name).unwrap_or(field.len()));
        let mut value = self.value(name)?;
        if take_one_of(&mut rest, "!").is_some() {
            let conversion =
                take_one_of(&mut rest, "sra").filter(|_| rest.is_empty() || rest.starts_with(':'));
            value = converted(
                &value,
                conversion
                    .ok_or_else(|| error!("the format string has an unknown '!' conversion"))?,
            )?;
        }
        let text = laid_out(&value, &self.expand(rest.get(1..).unwrap_or(""), depth - 1)?)?;
        Ok(if self.escapes { value.same_kind(text).escaped()?.to_string() } else { text })
    }

    /// Looks up `name`, `0.attribute`, `[key]` and the like.
    fn value(&mut self, path: &str) -> Result<Obj> {
        let split = |text: &str| text.find(['.', '[']).unwrap_or(text.len());
        let (first, mut rest) = path.split_at(split(path));
        let number = first.parse::<usize>().ok();
        self.numbered |= number.is_some() && rest.is_empty();
        self.unnumbered += usize::from(path.is_empty());
        if self.numbered && self.unnumbered > 0 {
            fail!("the format string mixes numbered and unnumbered fields");
        }
        let mut value = match if path.is_empty() { Some(self.unnumbered - 1) } else { number } {
            Some(index) => self
                .positional
                .get(index)
                .cloned()
                .ok_or_else(|| error!("format() has no argument {index}"))?,
            None => self.names.get_text(first).ok_or_else(|| missing(&first.into()))?,
        };
        while !rest.is_empty() {
            let name;
            if take_one_of(&mut rest, ".").is_some() {
                (name, rest) = rest.split_at(split(rest));
                value = self.vm.attribute(&value, &name.into())?;
            } else {
                let bracketed = rest.strip_prefix('[').and_then(|rest| rest.split_once(']'));
                (name, rest) = bracketed
                    .ok_or_else(|| error!("the format string has a malformed field name"))?;
                value = self
                    .vm
                    .item(&value, &name.parse::<usize>().map_or_else(|_| name.into(), Obj::from))?;
            }
        }
        Ok(value)
    }
}

/// Applies `str`, `repr` or `ascii`, named by its first letter.
pub fn converted(value: &Obj, conversion: char) -> Result<Obj> {
    if conversion == 's' {
        return value.text().map(Obj::Str);
    }
    let mut out = String::new();
    for character in value.repr()?.chars() {
        if conversion == 'a' && !character.is_ascii() {
            push_escape(&mut out, character)
        } else {
            out.push(character)
        }
    }
    Ok(out.into())
}

pub fn character(code: i64) -> Result<char> {
    u32::try_from(code)
        .ok()
        .and_then(char::from_u32)
        .ok_or_else(|| error!("the number is not a character's code"))
}

/// Python's `format(value, options)`.
pub fn laid_out(value: &Obj, options: &str) -> Result<String> {
    if options.is_empty() {
        return Ok(value.text()?.to_string());
    }
    let number = Number::of(value);
    let unsuitable =
        || value.mismatch(&format!("a value that suits the format '{}'", options.escape_debug()));
    let spec = parse(options, number.is_some())
        .ok_or_else(|| error!("the format string has a malformed ':' part"))?;
    let plain = spec.sign.is_none() && spec.grouping.is_none() && !spec.alternate;
    match (number, spec.kind) {
        (None, None | Some('s')) if plain && spec.align != Some('=') => {
            Ok(spec.text(value.as_str().ok_or_else(unsuitable)?))
        }
        (Some(number), Some('e' | 'E' | 'f' | 'F' | 'g' | 'G' | '%')) => {
            spec.float(number.float()?)
        }
        (Some(_), Some('n')) if spec.grouping.is_some() => Err(unsuitable()),
        (Some(Number::Float(number)), None | Some('n')) => spec.float(number),
        (Some(Number::Float(_)) | None, _) => Err(unsuitable()),
        _ if spec.precision.is_some() => Err(unsuitable()),
        (Some(_), Some('c')) if plain => Ok(Spec { align: spec.align.or(Some('>')), ..spec }
            .text(&character(value.int()?)?.to_string())),
        (Some(number), Some('b' | 'o' | 'x' | 'X')) if spec.grouping != Some(',') => {
            spec.integer(number)
        }
        (Some(number), None | Some('d' | 'n')) => spec.integer(number),
        _ => Err(unsuitable()),
    }
}

fn parse(mut rest: &str, is_number: bool) -> Option<Spec> {
    let mut spec = Spec::default();
    let mut after_fill = rest.chars();
    if let (fill, Some('<' | '>' | '^' | '=')) = (after_fill.next(), after_fill.clone().next()) {
        (spec.fill, rest) = (fill, after_fill.as_str());
    }
    spec.align = take_one_of(&mut rest, "<>^=");
    spec.sign = take_one_of(&mut rest, "+- ");
    spec.alternate = take_one_of(&mut rest, "#").is_some();
    if spec.fill.is_none() && take_one_of(&mut rest, "0").is_some() {
        (spec.fill, spec.align) = (Some('0'), spec.align.or(is_number.then_some('=')));
    }
    spec.width = take_number(&mut rest).unwrap_or(0);
    spec.grouping = take_one_of(&mut rest, ",_");
    if take_one_of(&mut rest, ".").is_some() {
        spec.precision = Some(take_number(&mut rest)?);
    }
    spec.kind = take_one_of(&mut rest, "bcdeEfFgGnosxX%");
    rest.is_empty().then_some(spec)
}
