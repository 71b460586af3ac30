//! Reads the simple YAML that most files are written in, several times faster than the full parser.
//!
//! It knows block lists and maps, comments, literal blocks, and scalars and brackets that end on their
//! own line. At anything else, valid or not, it gives up, and the full parser reads the whole text.

use std::ops::Range;

/// This reader recurses, so it leaves deeper text to the full parser.
const MAX_DEPTH: usize = 32;

/// YAML allows a key up to 1,024 characters.
const MAX_KEY: usize = 1000;

/// One step through a document. The numbers are bytes of the text.
pub enum Token {
    List(usize),
    Map(usize),
    End,
    Plain(Range<usize>),
    /// A quoted scalar or a literal block.
    Text(usize, String),
}

/// The tokens of a text, if it is all simple.
pub fn tokens(text: &str) -> Option<Vec<Token>> {
    let is_ordinary = |character| matches!(character, '\n' | ' '..='~' | '\u{a0}'..='\u{2027}' | '\u{202a}'..='\u{d7ff}');
    text.chars().all(is_ordinary).then_some(())?;
    let tokens = Vec::with_capacity(text.len() / 8);
    let mut reader = Reader { text, at: 0, line_start: 0, depth: 0, tokens };
    reader.skip_empty_lines();
    if reader.column() == Some(0) && reader.rest().starts_with("---") {
        reader.at += 3;
        reader.end_line()?;
    }
    reader.block(None)?;
    reader.column().is_none().then_some(reader.tokens)
}

struct Reader<'a> {
    text: &'a str,
    at: usize,
    line_start: usize,
    depth: usize,
    tokens: Vec<Token>,
}

impl<'a> Reader<'a> {
    fn rest(&self) -> &'a str {
        &self.text[self.at..]
    }

    /// The byte this far ahead. The text ends as if in line breaks.
    fn peek(&self, ahead: usize) -> u8 {
        self.text.as_bytes().get(self.at + ahead).copied().unwrap_or(b'\n')
    }

    /// The column, unless the text has ended.
    fn column(&self) -> Option<usize> {
        (self.at < self.text.len()).then(|| self.at - self.line_start)
    }

    /// Whether `mark` is next, with a space or a line break after it.
    fn is_at(&self, mark: u8) -> bool {
        self.peek(0) == mark && matches!(self.peek(1), b' ' | b'\n')
    }

    fn skip_spaces(&mut self) {
        while self.peek(0) == b' ' {
            self.at += 1;
        }
    }

    fn skip_line(&mut self) {
        self.at = self.rest().find('\n').map_or(self.text.len(), |end| self.at + end + 1);
        self.line_start = self.at;
    }

    fn skip_empty_lines(&mut self) {
        self.skip_spaces();
        while self.at < self.text.len() && matches!(self.peek(0), b'\n' | b'#') {
            self.skip_line();
            self.skip_spaces();
        }
    }

    /// Moves to the next line that has content, if this one has no more.
    fn end_line(&mut self) -> Option<()> {
        self.skip_spaces();
        let is_comment = self.peek(0) == b'#' && self.text[..self.at].ends_with(' ');
        (is_comment || self.peek(0) == b'\n').then(|| self.skip_empty_lines())
    }

    fn nested(&mut self, start: Token, read: impl FnOnce(&mut Self) -> Option<()>) -> Option<()> {
        self.depth = Some(self.depth + 1).filter(|depth| *depth <= MAX_DEPTH)?;
        self.tokens.push(start);
        read(self)?;
        self.tokens.push(Token::End);
        self.depth -= 1;
        Some(())
    }

    /// Reads a value at the start of a line or after a dash. `outer` is its list's or map's column.
    fn block(&mut self, outer: Option<usize>) -> Option<()> {
        let (start, column) = (self.at, self.column()?);
        if self.is_at(b'-') {
            return self.list(column);
        }
        if matches!(self.peek(0), b'[' | b'{' | b'|') {
            return self.rest_of_line(outer);
        }
        let scalar = self.scalar(false)?;
        if self.colon(start).is_some() {
            return self.nested(Token::Map(start), |reader| reader.entries(column, scalar));
        }
        self.tokens.push(scalar);
        self.end_line()
    }

    fn list(&mut self, column: usize) -> Option<()> {
        self.nested(Token::List(self.at), |reader| {
            while reader.column() == Some(column) && reader.is_at(b'-') {
                reader.at += 1;
                let empty = reader.at..reader.at;
                if reader.end_line().is_some() && reader.column() <= Some(column) {
                    reader.tokens.push(Token::Plain(empty));
                } else {
                    reader.block(Some(column))?;
                }
            }
            (reader.column() <= Some(column)).then_some(())
        })
    }

    /// Reads a block map, from just after the colon of its first key.
    fn entries(&mut self, column: usize, mut key: Token) -> Option<()> {
        loop {
            self.tokens.push(key);
            let empty = self.at..self.at;
            if self.end_line().is_none() {
                self.rest_of_line(Some(column))?;
            } else if self.column() > Some(column) {
                self.block(Some(column))?;
            } else if self.column() == Some(column) && self.is_at(b'-') {
                self.list(column)?;
            } else {
                self.tokens.push(Token::Plain(empty));
            }
            if self.column() != Some(column) {
                return (self.column() < Some(column)).then_some(());
            }
            let start = self.at;
            key = self.scalar(false)?;
            self.colon(start)?;
        }
    }

    /// Reads the colon after a key that began at `start`.
    fn colon(&mut self, start: usize) -> Option<()> {
        self.skip_spaces();
        (self.is_at(b':') && self.at - start <= MAX_KEY).then(|| self.at += 1)
    }

    fn rest_of_line(&mut self, outer: Option<usize>) -> Option<()> {
        if self.peek(0) == b'|' {
            return self.literal(outer?);
        }
        self.inline(false)?;
        self.end_line()
    }

    fn inline(&mut self, in_brackets: bool) -> Option<()> {
        let (start, close) = match self.peek(0) {
            b'[' => (Token::List(self.at), b']'),
            b'{' => (Token::Map(self.at), b'}'),
            _ => return self.scalar(in_brackets).map(|scalar| self.tokens.push(scalar)),
        };
        self.nested(start, |reader| {
            loop {
                reader.at += 1;
                reader.skip_spaces();
                if reader.peek(0) != close {
                    reader.item_in_brackets(close == b'}')?;
                }
                if reader.peek(0) != b',' {
                    return (reader.peek(0) == close).then(|| reader.at += 1);
                }
            }
        })
    }

    fn item_in_brackets(&mut self, has_key: bool) -> Option<()> {
        if has_key {
            let (start, key) = (self.at, self.scalar(true)?);
            self.tokens.push(key);
            self.colon(start)?;
            self.skip_spaces();
        }
        self.inline(true).map(|()| self.skip_spaces())
    }

    fn scalar(&mut self, in_brackets: bool) -> Option<Token> {
        match self.peek(0) {
            quote @ (b'\'' | b'"') => self.quoted(quote),
            _ if self.column() == Some(0)
                && ["---", "..."].iter().any(|mark| self.rest().starts_with(mark)) =>
            {
                None
            }
            b'-' if self.peek(1).is_ascii_alphanumeric() || self.peek(1) == b'-' => {
                self.plain(in_brackets)
            }
            b'-' | b'?' | b':' | b',' | b'[' | b']' | b'{' | b'}' | b'#' | b'&' | b'*' => None,
            b'!' | b'|' | b'>' | b'%' | b'@' | b'`' | b'\n' => None,
            _ => self.plain(in_brackets),
        }
    }

    fn plain(&mut self, in_brackets: bool) -> Option<Token> {
        let start = self.at;
        loop {
            match self.peek(0) {
                b'\n' => break,
                b' ' if self.peek(1) == b'#' => break,
                b':' if self.is_at(b':') => break,
                b',' | b'[' | b']' | b'{' | b'}' if in_brackets => break,
                // Parsers disagree about these.
                b'?' if in_brackets => return None,
                b':' if in_brackets
                    && !self.peek(1).is_ascii_alphanumeric()
                    && self.peek(1) != b'/' =>
                {
                    return None;
                }
                _ => self.at += 1,
            }
        }
        Some(Token::Plain(start..start + self.text[start..self.at].trim_end_matches(' ').len()))
    }

    fn quoted(&mut self, quote: u8) -> Option<Token> {
        let (start, mut value) = (self.at, String::new());
        self.at += 1;
        loop {
            let is_special =
                |byte| byte == quote || byte == b'\n' || (byte == b'\\' && quote == b'"');
            let length = self.rest().bytes().position(is_special)?;
            value.push_str(&self.rest()[..length]);
            self.at += length;
            value.push(match [self.peek(0), self.peek(1)] {
                [b'\'', b'\''] => '\'',
                [b'\\', escaped @ (b'"' | b'\\')] => escaped.into(),
                [b'\\', b'n'] => '\n',
                [b'\\' | b'\n', _] => return None,
                _ => break,
            });
            self.at += 2;
        }
        self.at += 1;
        Some(Token::Text(start, value))
    }

    /// Reads a block after `|` or `|-`, whose first line has text.
    fn literal(&mut self, outer: usize) -> Option<()> {
        let (start, strips) = (self.at, self.peek(1) == b'-');
        (self.peek(1 + usize::from(strips)) == b'\n').then(|| self.skip_line())?;
        self.skip_spaces();
        let indent = self.column().filter(|column| *column > outer && self.peek(0) != b'\n')?;
        let mut value = String::new();
        while self.column().is_some_and(|column| column >= indent || self.peek(0) == b'\n') {
            let line_start = self.line_start;
            self.skip_line();
            let line = self.text[line_start..self.at].strip_suffix('\n')?;
            value.extend([line.get(indent..).unwrap_or_default(), "\n"]);
            self.skip_spaces();
        }
        self.text.ends_with('\n').then_some(())?;
        value.truncate(value.trim_end_matches('\n').len() + usize::from(!strips));
        self.tokens.push(Token::Text(start, value));
        self.skip_empty_lines();
        Some(())
    }
}
