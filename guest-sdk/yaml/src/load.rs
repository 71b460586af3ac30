//! Builds a value from the parser's events, without recursion and within bounds.

use std::collections::HashMap;
use std::ops::Range;
use std::panic::{AssertUnwindSafe, catch_unwind};

use hostctl_value::{DEFAULT_DEPTH, Map, Value};
use libyaml_safer::{Event, EventData, Parser, ScalarStyle};

use crate::scalar::{TAG_PREFIX, Type};
use crate::simple::{self, Token};

#[derive(Clone, Copy, Debug)]
pub struct Bounds {
    pub depth: usize,
    /// How many values a document may hold once its aliases are expanded.
    pub values: usize,
}

impl Default for Bounds {
    fn default() -> Bounds {
        Bounds { depth: DEFAULT_DEPTH, values: 2_000_000 }
    }
}

/// The text never shows a value from the document, which may be secret. It may show a key.
#[derive(Debug, thiserror::Error)]
#[error("{problem}")]
pub struct LoadError {
    pub problem: String,
    /// The byte of the input at which the problem was found.
    pub offset: usize,
    /// Where the thing that the problem interrupts began, if that was earlier.
    pub context: Option<(String, usize)>,
}

impl LoadError {
    fn new(problem: impl Into<String>, offset: usize) -> LoadError {
        LoadError { problem: problem.into(), offset, context: None }
    }

    /// The line of `text`, counted from 1, that holds the problem.
    pub fn line_in(&self, text: &str) -> usize {
        1 + text.bytes().take(self.offset).filter(|byte| *byte == b'\n').count()
    }
}

/// Told where things are, as byte offsets, while a document is read.
pub trait Observer {
    fn reached(&mut self, _offset: usize) {}
    fn top_level_key(&mut self, _key: &Value, _offset: usize) {}
    fn plain_scalar(&mut self, _span: Range<usize>) {}
    /// The list or map of this anchor is at this path of keys and indexes.
    fn shared(&mut self, _anchor: &str, _path: Vec<Value>) {}
}

impl Observer for () {}

pub fn load(text: &str, bounds: Bounds) -> Result<Value, LoadError> {
    load_observed(text, bounds, &mut ())
}

pub fn load_observed(
    text: &str,
    bounds: Bounds,
    observer: &mut dyn Observer,
) -> Result<Value, LoadError> {
    load_as(Dialect::Salt, text, bounds, observer)
}

/// As PyYAML reads it without Salt's changes: `0644` is octal, and a repeated key's last value
/// wins.
pub fn load_unbent(text: &str, bounds: Bounds) -> Result<Value, LoadError> {
    load_as(Dialect::PyYaml, text, bounds, &mut ())
}

/// As [`load`], but the top-level keys are ids, and so always text.
pub fn load_by_id(text: &str, bounds: Bounds) -> Result<Value, LoadError> {
    load_as(Dialect::ById, text, bounds, &mut ())
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Dialect {
    Salt,
    ById,
    PyYaml,
}

fn load_as(
    dialect: Dialect,
    text: &str,
    bounds: Bounds,
    observer: &mut dyn Observer,
) -> Result<Value, LoadError> {
    let builder = Builder::new(dialect, text, bounds, observer);
    match simple::tokens(text) {
        Some(tokens) => builder.simple_document(tokens),
        None => builder.any_document(),
    }
}

struct Builder<'a> {
    dialect: Dialect,
    text: &'a str,
    bounds: Bounds,
    observer: &'a mut dyn Observer,
    open: Vec<Open>,
    anchors: HashMap<String, Anchored>,
    /// Values built so far, where a long string counts as several.
    weight: usize,
    offset: usize,
}

struct Anchored {
    value: Value,
    weight: usize,
    height: usize,
}

/// A list or map that has not ended yet.
struct Open {
    content: Content,
    anchor: Option<String>,
    start: usize,
    weight_before: usize,
    height: usize,
}

enum Content {
    List(Vec<Value>),
    Map { own: Map, inherited: Vec<Map>, key: Option<Key> },
}

impl Content {
    fn empty_map() -> Content {
        Content::Map { own: Map::new(), inherited: vec![], key: None }
    }
}

enum Key {
    Ordinary(Value, usize),
    Merge,
}

impl<'a> Builder<'a> {
    fn new(
        dialect: Dialect,
        text: &'a str,
        bounds: Bounds,
        observer: &'a mut dyn Observer,
    ) -> Self {
        let (open, anchors) = Default::default();
        Builder { dialect, text, bounds, observer, open, anchors, weight: 0, offset: 0 }
    }

    fn simple_document(mut self, tokens: Vec<Token>) -> Result<Value, LoadError> {
        let mut result = None;
        for token in tokens {
            if let Token::List(at)
            | Token::Map(at)
            | Token::Text(at, _)
            | Token::Plain(Range { start: at, .. }) = token
            {
                self.offset = at;
                self.observer.reached(at);
            }
            result = match token {
                Token::List(_) => self.begin(Content::List(vec![]), None, None, &[]),
                Token::Map(_) => self.begin(Content::empty_map(), None, None, &[]),
                Token::End => self.end(),
                Token::Plain(span) => {
                    self.observer.plain_scalar(span.clone());
                    self.scalar(None, None, self.text[span].into(), true)
                }
                Token::Text(_, text) => self.scalar(None, None, text, false),
            }?;
        }
        Ok(result.unwrap_or_default())
    }

    fn any_document(mut self) -> Result<Value, LoadError> {
        // The parser can panic on malformed input. In Wasm that aborts, and `reached` gives the place.
        let outcome = catch_unwind(AssertUnwindSafe(|| self.document()));
        outcome.unwrap_or_else(|_| Err(LoadError::new("malformed YAML", self.offset)))
    }

    fn document(&mut self) -> Result<Value, LoadError> {
        // The parser panics on some inputs that end inside a line.
        let ending = if self.text.ends_with('\n') { "" } else { "\n" };
        let mut parser = Parser::new();
        // Left to guess, it takes any character from U+F000 to U+FFFF for a broken byte order mark.
        if !self.text.starts_with('\u{feff}') {
            parser.set_encoding(libyaml_safer::Encoding::Utf8);
        }
        parser.set_input(std::io::Read::chain(self.text.as_bytes(), ending.as_bytes()));
        let mut result = None;
        loop {
            let event = parser.parse().map_err(|error| self.syntax_error(&error))?;
            self.offset = event.start_mark.index as usize;
            self.observer.reached(event.end_mark.index as usize);
            match event.data {
                EventData::StreamEnd => return Ok(result.unwrap_or_default()),
                EventData::DocumentStart { .. } if result.is_some() => {
                    return Err(
                        self.error("a second document starts here, and only one is allowed")
                    );
                }
                _ => result = self.event(event)?.or(result),
            }
        }
    }

    /// Gives the whole document's value when this event completes it.
    fn event(&mut self, event: Event) -> Result<Option<Value>, LoadError> {
        match event.data {
            EventData::Scalar { anchor, tag, mut value, style, plain_implicit, .. } => {
                let span = self.offset..event.end_mark.index as usize;
                if style == ScalarStyle::Plain {
                    self.observer.plain_scalar(span);
                } else if span.end > self.text.len()
                    && value.ends_with('\n')
                    && self.ends_in_block_text(&value)
                {
                    value.pop();
                }
                self.scalar(anchor, tag.filter(|_| !plain_implicit), value, plain_implicit)
            }
            EventData::Alias { anchor } => {
                // The name is not shown: an unquoted password that starts with `*` reads as an
                // alias.
                let unknown = || {
                    self.error(
                        "this alias has no anchor before it; quote a value that starts with `*`",
                    )
                };
                let Anchored { weight, height, .. } =
                    *self.anchors.get(&anchor).ok_or_else(unknown)?;
                self.charge(weight, height)?;
                if height > 0 {
                    self.note_shared(&anchor);
                }
                self.place(self.anchors[&anchor].value.clone(), self.offset, height)
            }
            EventData::SequenceStart { anchor, tag, .. } => {
                self.begin(Content::List(vec![]), anchor, tag, &["seq"])
            }
            EventData::MappingStart { anchor, tag, .. } => {
                self.begin(Content::empty_map(), anchor, tag, &["map", "omap"])
            }
            EventData::SequenceEnd | EventData::MappingEnd => self.end(),
            _ => Ok(None),
        }
    }

    /// Whether the newline that ends a block scalar is the one added after the input's last line.
    fn ends_in_block_text(&self, value: &str) -> bool {
        let last_line = self.text.rsplit('\n').next().unwrap_or_default();
        !last_line.trim_matches(' ').is_empty()
            || value.ends_with("\n\n")
            || value.ends_with(" \n")
            || value == "\n"
    }

    fn scalar(
        &mut self,
        anchor: Option<String>,
        tag: Option<String>,
        text: String,
        plain: bool,
    ) -> Result<Option<Value>, LoadError> {
        let mut kind = match &tag {
            Some(tag) => Type::of_tag(tag).ok_or_else(|| self.unsupported_tag(tag))?,
            None if plain => Type::of_plain(&text),
            None => Type::Str,
        };
        let is_id = self.dialect == Dialect::ById && self.open.len() == 1;
        if let Some(Open { content: Content::Map { key: key @ None, .. }, .. }) =
            self.open.last_mut()
        {
            if kind == Type::Merge {
                *key = Some(Key::Merge);
                return Ok(None);
            } else if kind == Type::Default || is_id {
                kind = Type::Str;
            }
        }
        let weight = 1 + text.len() / size_of::<Value>();
        self.charge(weight, 0)?;
        // Salt reads a number with a sign in the standard way.
        let is_octal =
            self.dialect == Dialect::PyYaml && kind == Type::Int && text.starts_with('0');
        let text = if is_octal { format!("+{text}") } else { text };
        let value = kind.value(text).ok_or_else(|| match kind {
            Type::Merge | Type::Default => self.error("`<<` and `=` must be quoted to be values"),
            _ => self.error("this value is not valid for its type; quote it to keep it as text"),
        })?;
        self.remember(anchor, &value, weight, 0)?;
        self.place(value, self.offset, 0)
    }

    fn begin(
        &mut self,
        content: Content,
        anchor: Option<String>,
        tag: Option<String>,
        known_tags: &[&str],
    ) -> Result<Option<Value>, LoadError> {
        let known = |tag: &str| {
            tag == "!" || tag.strip_prefix(TAG_PREFIX).is_some_and(|tag| known_tags.contains(&tag))
        };
        if let Some(tag) = tag.filter(|tag| !known(tag)) {
            return Err(self.unsupported_tag(&tag));
        }
        let weight_before = self.weight;
        self.charge(1, 1)?;
        self.open.push(Open { content, anchor, start: self.offset, weight_before, height: 1 });
        Ok(None)
    }

    fn end(&mut self) -> Result<Option<Value>, LoadError> {
        let Some(open) = self.open.pop() else { return Ok(None) };
        let value = match open.content {
            Content::List(items) => Value::List(items),
            Content::Map { own, inherited, .. } if inherited.is_empty() => Value::Map(own),
            Content::Map { own, inherited, .. } => {
                let mut all: Map = inherited
                    .into_iter()
                    .flatten()
                    .filter(|(key, _)| own.get_key(key).is_none())
                    .collect();
                all.extend(own);
                Value::Map(all)
            }
        };
        if let Some(anchor) = &open.anchor {
            self.note_shared(anchor);
        }
        self.remember(open.anchor, &value, self.weight - open.weight_before, open.height)?;
        self.place(value, open.start, open.height)
    }

    fn note_shared(&mut self, anchor: &str) {
        let step = |open: &Open| match &open.content {
            Content::List(items) => Some(items.len().into()),
            Content::Map { key: Some(Key::Ordinary(key, _)), .. } => Some(key.clone()),
            Content::Map { .. } => None,
        };
        if let Some(path) = self.open.iter().map(step).collect() {
            self.observer.shared(anchor, path);
        }
    }

    fn remember(
        &mut self,
        anchor: Option<String>,
        value: &Value,
        weight: usize,
        height: usize,
    ) -> Result<(), LoadError> {
        let Some(anchor) = anchor else { return Ok(()) };
        if self.anchors.contains_key(&anchor) {
            return Err(self.error("an earlier anchor has the same name"));
        }
        self.anchors.insert(anchor, Anchored { value: value.clone(), weight, height });
        Ok(())
    }

    fn place(
        &mut self,
        value: Value,
        start: usize,
        height: usize,
    ) -> Result<Option<Value>, LoadError> {
        let top_level = self.open.len() == 1;
        let Some(parent) = self.open.last_mut() else { return Ok(Some(value)) };
        parent.height = parent.height.max(height + 1);
        match &mut parent.content {
            Content::List(items) => items.push(value),
            Content::Map { own, inherited, key } => match key.take() {
                None if !value.is_scalar() => {
                    return Err(LoadError::new(format!("{} cannot be a key", value.kind()), start));
                }
                None => *key = Some(Key::Ordinary(value, start)),
                Some(Key::Ordinary(key, at))
                    if self.dialect != Dialect::PyYaml && own.get_key(&key).is_some() =>
                {
                    return Err(LoadError::new(
                        format!("conflicting ID '{key}': the map already has this key"),
                        at,
                    ));
                }
                Some(Key::Ordinary(key, at)) => {
                    if top_level {
                        self.observer.top_level_key(&key, at);
                    }
                    own.insert(key, value);
                }
                Some(Key::Merge) => {
                    let parents =
                        if let Value::List(parents) = value { parents } else { vec![value] };
                    // The first parent wins, so it is applied last.
                    for parent in parents.into_iter().rev() {
                        let Value::Map(parent) = parent else {
                            return Err(LoadError::new(
                                "`<<` takes a map or a list of maps",
                                start,
                            ));
                        };
                        inherited.push(parent);
                    }
                }
            },
        }
        Ok(None)
    }

    fn charge(&mut self, weight: usize, height: usize) -> Result<(), LoadError> {
        self.weight += weight;
        let Bounds { depth, values } = self.bounds;
        if self.open.len() + height > depth {
            Err(self.error(format!("data is nested more than {depth} deep (limits.depth)")))
        } else if self.weight > values {
            Err(self.error(format!(
                "the document, with its aliases, holds more than {values} values (limits.values)"
            )))
        } else {
            Ok(())
        }
    }

    fn error(&self, problem: impl Into<String>) -> LoadError {
        LoadError::new(problem, self.offset)
    }

    /// An unquoted password that starts with `!` reads as a tag, so only standard tags are named.
    fn unsupported_tag(&self, tag: &str) -> LoadError {
        match tag.strip_prefix(TAG_PREFIX) {
            Some(name @ ("set" | "omap" | "pairs" | "map" | "seq" | "str")) => {
                self.error(format!("the tag !!{name} is not supported here"))
            }
            _ => self.error("unknown tag; quote a value that starts with `!`"),
        }
    }

    fn syntax_error(&self, error: &libyaml_safer::Error) -> LoadError {
        let forbidden = |character: char| {
            character.is_control() && !matches!(character, '\t' | '\n' | '\r' | '\u{85}')
        };
        let offset = match (error.kind(), error.problem_mark()) {
            (libyaml_safer::ErrorKind::Reader, _) | (_, None) => {
                self.text.find(forbidden).unwrap_or(self.offset)
            }
            (_, Some(mark)) => mark.index as usize,
        };
        if self.text.as_bytes().get(offset) == Some(&b'\t') {
            return LoadError::new("YAML does not allow a tab here; use spaces", offset);
        }
        let context = error.context().zip(error.context_mark());
        LoadError {
            problem: error.problem().into(),
            offset: offset.min(self.text.len().saturating_sub(1)),
            context: context.map(|(what, mark)| (what.into(), mark.index as usize)),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn loaded(text: &str) -> String {
        load(text, Bounds::default()).map_or_else(
            |error| format!("line {}: {error}", error.line_in(text)),
            |v| v.to_string(),
        )
    }

    #[derive(Default)]
    struct Log(Vec<String>);

    impl Observer for Log {
        fn top_level_key(&mut self, key: &Value, offset: usize) {
            self.0.push(format!("{key:?} at {offset}"));
        }

        fn plain_scalar(&mut self, span: Range<usize>) {
            self.0.push(format!("{span:?}"));
        }
    }

    fn random_text(random: &mut fastrand::Rng) -> String {
        let starts =
            ["", "- ", "-", "- - ", "k: ", "k:", "l: ", "'m' : ", "- n: ", "- n:", "<<: ", "é: "];
        let values = "|||a|1|a b|-x|--|'a''b'|\"\\\"\\n\"|[]|[a, [b] ,]|{a: 1, 'b': {}}|[s://a]|a:b|a#b|# c|a # c|é|=";
        let values: Vec<_> = values.split('|').chain(["|", "|", "|-", "---"]).collect();
        let noise: Vec<_> = " \n\n-:,[]{}#'\"\\|>?&*!%.\té\u{a0}\u{85}".chars().collect();
        let (mut text, mut indent) = (String::new(), 0);
        for line in 0..random.usize(1..7) {
            let start = random.choice(starts).unwrap().replace('k', &format!("k{}", line % 4));
            text += &format!("{:indent$}{start}{}\n", "", random.choice(&values).unwrap());
            indent =
                random.choice([0, indent, indent, indent + 1, indent + 2, indent / 2]).unwrap();
        }
        let mut characters: Vec<_> = text.chars().collect();
        for _ in 0..random.usize(..3) {
            let at = random.usize(..=characters.len());
            let end = random.usize(at..=characters.len().min(at + 1));
            characters
                .splice(at..end, random.choice(&noise).copied().filter(|_| random.u8(..4) > 0));
        }
        characters.into_iter().collect()
    }

    #[test]
    fn the_simple_reader_gives_what_the_full_parser_gives() {
        let (random, mut compared) = (&mut fastrand::Rng::with_seed(1), 0);
        for _ in 0..400_000 {
            let text = random_text(random);
            let Some(tokens) = simple::tokens(&text) else { continue };
            let bounds = Bounds { depth: random.usize(2..9), values: random.usize(5..50) };
            let [simple, full] = [Some(tokens), None].map(|tokens| {
                let mut log = Log::default();
                let builder = Builder::new(Dialect::Salt, &text, bounds, &mut log);
                let result = match tokens {
                    Some(tokens) => builder.simple_document(tokens),
                    None => builder.any_document(),
                };
                format!("{result:?} {:?}", log.0)
            });
            assert_eq!(simple, full, "{text:?}");
            compared += 1;
        }
        assert!(compared > 20_000, "too few texts were simple to show anything: {compared}");
    }

    #[test]
    fn inherited_keys_come_first_and_lose() {
        assert_eq!(
            loaded("- &a {x: 1, y: 2}\n- {z: 0, <<: *a, x: 3}"),
            "[{'x': 1, 'y': 2}, {'y': 2, 'z': 0, 'x': 3}]"
        );
    }

    #[test]
    fn a_block_scalar_without_a_final_newline_gains_none() {
        assert_eq!(loaded("a: |\n  text"), "{'a': 'text'}");
        assert_eq!(loaded("a: |\n  text\n  "), "{'a': 'text\\n'}");
    }

    #[test]
    fn input_that_breaks_the_parser_still_has_a_line() {
        for text in ["a: 1\nb: \"x\\", "a: 1\nb: !%C3%28 x\n", "a: 1\nb: \u{1}\n"] {
            assert!(loaded(text).starts_with("line 2: "), "{}", loaded(text));
        }
    }

    #[test]
    fn aliases_cannot_build_more_depth_than_brackets_may() {
        let bounds = Bounds { depth: 3, values: 100 };
        assert!(load("- &a [[1]]\n- [*a]", bounds).unwrap_err().problem.contains("limits.depth"));
    }
}
