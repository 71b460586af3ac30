//! Slots: arguments such as `__slot__:salt:cmd.run(date) ~ .log`, which are worked out when their
//! state runs.

use std::iter::Peekable;
use std::str::Chars;

use hostctl_data::traverse::traverse;
use hostctl_value::{Map, Value};

use crate::call::Call;

const MARK: &str = "__slot__:";

/// One slot, as it is written.
pub struct Slot {
    /// As in Salt, every argument is text.
    pub call: Call,
    /// The part of the result that is wanted, with dots between its keys.
    path: Option<String>,
    suffix: Option<String>,
}

impl Slot {
    /// `None` if the text is malformed. Salt then leaves it as it is.
    pub fn parse(text: &str) -> Option<Slot> {
        let text = text.strip_prefix(MARK)?.strip_prefix("salt:")?;
        let (head, tail) = text.split_once('~').map_or((text, None), |(a, b)| (a, Some(b.trim())));
        let path = head.rsplit_once(')').and_then(|(_, after)| after.split_once('.'));
        let unquoted = |text: &str| {
            let within = |quote| text.strip_prefix(quote)?.strip_suffix(quote);
            within('"').or(within('\'')).unwrap_or(text).to_owned()
        };
        Some(Slot {
            call: call_in(Tokens(text.chars().peekable()))?,
            path: path.map(|(_, path)| path.trim().into()),
            suffix: tail.map(unquoted),
        })
    }

    /// The slot's value, from what its function gave. Only text takes a suffix.
    pub fn value_of(&self, result: Value) -> Value {
        let part = match &self.path {
            Some(path) => traverse(&result, path, ".").cloned().unwrap_or_default(),
            None => result,
        };
        match (part, &self.suffix) {
            (Value::Str(text), Some(suffix)) => (text + suffix).into(),
            (other, _) => other,
        }
    }
}

/// The strings of one argument that may be slots: itself, its items, and the values of a map that is
/// either of those.
fn places(argument: &mut Value) -> Vec<&mut Value> {
    fn within(item: &mut Value) -> Vec<&mut Value> {
        match item {
            Value::Map(map) => map.iter_mut().map(|(_, value)| value).collect(),
            other => vec![other],
        }
    }
    match argument {
        Value::List(items) => items.iter_mut().flat_map(within).collect(),
        other => within(other),
    }
}

/// Whether a slot may be anywhere in the value. It is far cheaper than [`slots_in`].
pub fn may_have_slot(value: &Value) -> bool {
    match value {
        Value::Str(text) => text.starts_with(MARK),
        Value::List(items) => items.iter().any(may_have_slot),
        Value::Map(map) => map.values().any(may_have_slot),
        _ => false,
    }
}

/// The text of each slot in these arguments, in order.
pub fn slots_in<'a>(arguments: impl IntoIterator<Item = &'a Value>) -> Vec<String> {
    let mut arguments: Vec<_> =
        arguments.into_iter().filter(|argument| may_have_slot(argument)).cloned().collect();
    let texts = arguments.iter_mut().flat_map(places).filter_map(|place| place.as_str());
    texts.filter(|text| text.starts_with(MARK)).map(String::from).collect()
}

fn fill(argument: &mut Value, values: &Map) {
    for place in places(argument) {
        if let Some(value) = place.as_str().and_then(|text| values.get(text)) {
            *place = value.clone();
        }
    }
}

/// A chunk, with the slots that `values` has by their text worked out. Its ID stays as written.
pub fn filled(chunk: &Map, values: &Map) -> Map {
    let mut chunk = chunk.clone();
    let arguments = chunk.iter_mut().filter(|(key, _)| !key.to_string().starts_with("__"));
    arguments.for_each(|(_, argument)| fill(argument, values));
    chunk
}

impl Call {
    /// The text of each slot in the call's arguments.
    pub fn slots(&self) -> Vec<String> {
        slots_in(self.positional.iter().chain(self.keywords.values()))
    }

    /// The same call, with the slots that `values` has worked out.
    pub fn filled(&self, values: &Map) -> Call {
        let mut call = self.clone();
        call.positional.iter_mut().for_each(|argument| fill(argument, values));
        call.keywords.iter_mut().for_each(|(_, argument)| fill(argument, values));
        call
    }
}

/// Splits a call into words, with a shell's quotes, and single marks. It drops the white space
/// between them, so an argument keeps its spaces only in quotes.
struct Tokens<'a>(Peekable<Chars<'a>>);

impl Iterator for Tokens<'_> {
    type Item = String;

    fn next(&mut self) -> Option<String> {
        let is_in_word =
            |next: &char| next.is_alphanumeric() || matches!(next, '_' | '\\' | '"' | '\'');
        let mut next = self.0.find(|next| !matches!(next, ' ' | '\t' | '\r' | '\n'))?;
        if next == '#' {
            self.0.find(|next| *next == '\n')?;
            return self.next();
        }
        if !is_in_word(&next) {
            return Some(next.into());
        }
        let mut word = String::new();
        loop {
            match next {
                '\\' => word.push(self.0.next()?),
                '"' | '\'' => word += &self.quoted(next)?,
                plain => word.push(plain),
            }
            match self.0.next_if(is_in_word) {
                Some(more) => next = more,
                None => return Some(word),
            }
        }
    }
}

impl Tokens<'_> {
    /// The text up to the closing `quote`. A backslash guards only that, and itself.
    fn quoted(&mut self, quote: char) -> Option<String> {
        let mut text = String::new();
        loop {
            match self.0.next()? {
                '\\' => text.push(self.0.next_if(|c| [quote, '\\'].contains(c)).unwrap_or('\\')),
                end if end == quote => return Some(text),
                plain => text.push(plain),
            }
        }
    }
}

fn call_in(mut tokens: Tokens) -> Option<Call> {
    let mut call = Call::of(&tokens.by_ref().take_while(|token| token != "(").collect::<String>());
    let (mut key, mut argument, mut closers) = (String::new(), None::<String>, Vec::new());
    for token in tokens {
        match (&*token, closers.is_empty()) {
            ("=", true) => key = argument.take().unwrap_or_default(),
            ("," | ")", true) => {
                match (std::mem::take(&mut key), argument.take()) {
                    (key, text) if key.is_empty() => call.positional.extend(text.map(Value::from)),
                    (key, text) => _ = call.keywords.insert(key, text.unwrap_or_default()),
                }
                if token == ")" {
                    return Some(call).filter(|call| !call.function.is_empty());
                }
            }
            (mark, _) => {
                match mark {
                    "(" => closers.push(")"),
                    "[" => closers.push("]"),
                    "{" => closers.push("}"),
                    ")" | "]" | "}" => _ = closers.pop().filter(|closer| *closer == mark)?,
                    _ => {}
                }
                *argument.get_or_insert_default() += mark;
            }
        }
    }
    None
}
