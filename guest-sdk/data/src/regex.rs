//! Regular expressions in Python's syntax, with Python's way of finding successive matches.

use std::fmt::Write;
use std::iter::Peekable;
use std::ops::Range;
use std::str::Chars;

#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum RegexError {
    #[error("invalid regular expression: {0}")]
    Invalid(String),
    #[error("the regular expression backtracks too much on this text")]
    TooSlow,
    #[error("the replacement {0}")]
    Replacement(&'static str),
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub struct Flags {
    pub ignore_case: bool,
    pub multiline: bool,
}

pub struct Regex(fancy_regex::Regex);

/// The engine counts each place where a match could start as a step back, so the limit on those
/// must grow with the text.
const BACKTRACKS: usize = 1_000_000;
const BACKTRACKS_PER_BYTE: usize = 50;

/// The limit on a compiled pattern's memory, which grows with the pattern.
const SIZE: usize = 10 << 20;
const SIZE_PER_BYTE: usize = 200;

fn compile(translated: &str, text_length: usize) -> Result<fancy_regex::Regex, RegexError> {
    let built = fancy_regex::RegexBuilder::new(translated)
        .backtrack_limit(text_length.saturating_mul(BACKTRACKS_PER_BYTE).saturating_add(BACKTRACKS))
        .delegate_size_limit(translated.len().saturating_mul(SIZE_PER_BYTE).saturating_add(SIZE))
        .build();
    built.map_err(|error| match error {
        fancy_regex::Error::ParseError(_, problem) => RegexError::Invalid(problem.to_string()),
        other => RegexError::Invalid(other.to_string()),
    })
}

/// Where each group matched. Group 0 is the whole match.
pub type Groups = Vec<Option<Range<usize>>>;

impl Regex {
    pub fn new(pattern: &str, flags: Flags) -> Result<Regex, RegexError> {
        compile(&Translator::translate(pattern, flags)?, 0).map(Regex)
    }

    pub fn group_count(&self) -> usize {
        self.0.captures_len() - 1
    }

    pub fn group_named(&self, name: &str) -> Option<usize> {
        self.0.capture_names().position(|group| group == Some(name))
    }

    /// The first match that starts at `from` or later.
    pub fn search(&self, text: &str, from: usize) -> Result<Option<Groups>, RegexError> {
        let found = match self.0.captures_from_pos(text, from) {
            Err(_) => compile(self.0.as_str(), text.len())?.captures_from_pos(text, from),
            found => found,
        };
        let found = found.map_err(|_| RegexError::TooSlow)?;
        Ok(found
            .map(|groups| groups.iter().map(|group| group.map(|group| group.range())).collect()))
    }

    /// Python's `re.match`: a match at the very start.
    pub fn match_start(&self, text: &str) -> Result<Option<Groups>, RegexError> {
        Ok(self.search(text, 0)?.filter(|groups| whole(groups).start == 0))
    }

    /// Every match. Unlike in Rust's engines, an empty match may touch the one before it.
    pub fn search_all(&self, text: &str) -> Result<Vec<Groups>, RegexError> {
        let (mut all, mut from) = (Vec::new(), 0);
        while from <= text.len()
            && let Some(groups) = self.search(text, from)?
        {
            let span = whole(&groups);
            let skipped = if span.is_empty() {
                text[span.end..].chars().next().map_or(1, char::len_utf8)
            } else {
                0
            };
            from = span.end + skipped;
            all.push(groups);
        }
        Ok(all)
    }
}

/// A pattern that matches just this text.
pub fn escape(text: &str) -> String {
    let is_special = |next: char| "()[]{}?*+-|^$\\.&~# \t\n\r\x0b\x0c".contains(next);
    text.chars()
        .flat_map(|next| is_special(next).then_some('\\').into_iter().chain([next]))
        .collect()
}

pub fn whole(groups: &Groups) -> Range<usize> {
    groups[0].clone().unwrap_or_default()
}

/// Rewrites what Python and the engine read differently, and passes the rest on.
struct Translator<'a> {
    input: Peekable<Chars<'a>>,
    out: String,
    multiline: bool,
    verbose: bool,
    ascii: bool,
}

impl Translator<'_> {
    fn translate(pattern: &str, flags: Flags) -> Result<String, RegexError> {
        let out = ["", "(?i)"][usize::from(flags.ignore_case)].into();
        let input = pattern.chars().peekable();
        let mut this =
            Translator { input, out, multiline: flags.multiline, verbose: false, ascii: false };
        while let Some(character) = this.input.next() {
            match character {
                '\\' => this.escape(false)?,
                '[' => this.class()?,
                '{' => this.repetition(),
                '(' if this.input.next_if_eq(&'?').is_some() => this.extension(),
                '^' if this.multiline => this.out.push_str("(?m:^)"),
                '$' if this.multiline => this.out.push_str("(?m:$)"),
                '$' => this.out.push_str(r"(?=\n?\z)"),
                '#' if this.verbose => _ = this.take_while(|next| next != '\n'),
                _ if this.verbose && character.is_ascii_whitespace() => {}
                '}' | ']' => this.literal(character),
                _ => this.out.push(character),
            }
        }
        Ok(this.out)
    }

    fn take_while(&mut self, wanted: impl Fn(char) -> bool) -> String {
        std::iter::from_fn(|| self.input.next_if(|next| wanted(*next))).collect()
    }

    fn literal(&mut self, character: char) {
        _ = write!(self.out, "\\x{{{:x}}}", u32::from(character));
    }

    fn extension(&mut self) {
        let letters = self.take_while(|letter| "aiLmsux".contains(letter));
        self.multiline |= letters.contains('m');
        self.verbose |= letters.contains('x');
        self.ascii |= letters.contains('a');
        let kept = letters.replace(['a', 'L', 'm', 'u', 'x'], "");
        if letters.is_empty() || !kept.is_empty() || self.input.next_if_eq(&')').is_none() {
            _ = write!(self.out, "(?{kept}");
        }
    }

    /// A brace is an ordinary character unless it opens `{m}`, `{m,}`, `{,n}` or `{m,n}`.
    fn repetition(&mut self) {
        let bounds = self.take_while(|next| next.is_ascii_digit() || next == ',');
        if !bounds.is_empty()
            && bounds.matches(',').count() < 2
            && self.input.next_if_eq(&'}').is_some()
        {
            _ = write!(self.out, "{{{}{bounds}}}", if bounds.starts_with(',') { "0" } else { "" });
        } else {
            self.literal('{');
            self.out.push_str(&bounds);
        }
    }

    fn class(&mut self) -> Result<(), RegexError> {
        self.out.push('[');
        self.out.extend(self.input.next_if_eq(&'^'));
        let (mut first, mut may_start_range) = (true, false);
        loop {
            let character = self
                .input
                .next()
                .ok_or_else(|| RegexError::Invalid("a `[` is not closed".into()))?;
            if character == ']' && !first {
                self.out.push(']');
                return Ok(());
            }
            let ends_range = self.out.ends_with('-');
            match character {
                '-' if may_start_range && self.input.peek() != Some(&']') => self.out.push('-'),
                '\\' => self.escape(true)?,
                _ => self.literal(character),
            }
            (first, may_start_range) = (false, !ends_range && !self.out.ends_with('-'));
        }
    }

    fn escape(&mut self, in_class: bool) -> Result<(), RegexError> {
        let letter = self
            .input
            .next()
            .ok_or_else(|| RegexError::Invalid("it ends in a backslash".into()))?;
        let bad = || RegexError::Invalid(format!("bad escape \\{letter}"));
        match letter {
            'd' | 'D' | 's' | 'S' | 'w' | 'W' if self.ascii => {
                let name = match letter.to_ascii_lowercase() {
                    'd' => "digit",
                    's' => "space",
                    _ => "word",
                };
                _ = write!(
                    self.out,
                    "[[:{}{name}:]]",
                    if letter.is_uppercase() { "^" } else { "" }
                );
            }
            'd' | 'D' | 's' | 'S' | 'w' | 'W' | 'n' | 'r' | 't' | 'f' | 'a' | 'x' | 'u' | 'U' => {
                self.out.extend(['\\', letter])
            }
            'v' => self.literal('\x0b'),
            'b' if in_class => self.literal('\x08'),
            'A' | 'b' | 'B' if !in_class => self.out.extend(['\\', letter]),
            'Z' if !in_class => self.out.push_str(r"\z"),
            '0'..='9' => {
                let ahead: String =
                    self.input.clone().take(2).take_while(|digit| digit.is_digit(8)).collect();
                if letter == '0' || in_class || ahead.len() == 2 {
                    self.input.by_ref().take(ahead.len()).for_each(drop);
                    self.literal(
                        u8::from_str_radix(&format!("{letter}{ahead}"), 8)
                            .map_err(|_| bad())?
                            .into(),
                    );
                } else {
                    let second: String =
                        self.input.next_if(char::is_ascii_digit).into_iter().collect();
                    _ = write!(self.out, "(?:\\{letter}{second})");
                }
            }
            _ if letter.is_ascii_alphabetic() => return Err(bad()),
            _ => self.literal(letter),
        }
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn found(pattern: &str, text: &str) -> Vec<String> {
        let all = Regex::new(pattern, Flags::default()).unwrap().search_all(text).unwrap();
        all.iter().map(|groups| text[whole(groups)].to_owned()).collect()
    }

    #[test]
    fn syntax_that_only_python_has() {
        assert_eq!(found(r"a{,2}b{x}\<\Z", "aab{x}<"), ["aab{x}<"]);
        assert_eq!(found(r"[][&&a-c-]+", "[&]b-d"), ["[&]b-"]);
        assert_eq!(found(r"(?x) (?P<n>\w) (?P=n) \1 # thrice", "abbb"), ["bbb"]);
        assert_eq!(found(r"(?<=x)\d$", "x1\nx2\n"), ["2"]);
    }

    #[test]
    fn an_empty_match_may_follow_another_match() {
        assert_eq!(found("x*", "axb"), ["", "x", "", ""]);
    }
}
