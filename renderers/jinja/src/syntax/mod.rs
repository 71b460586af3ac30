//! From a template's text to a tree.
//!
//! minijinja finds the tokens and applies whitespace control. The grammar is Jinja2's with Salt's
//! tags, which minijinja's parser does not accept.

mod expression;
mod statement;
pub mod stored;
mod tokens;
pub mod tree;

use std::rc::Rc;

use minijinja::machinery::Token;
use minijinja::syntax::SyntaxConfig;
pub use statement::TAGS;
use tokens::{Kind, Lexeme};
use tree::{Block, Name, Template};

use crate::builtin::Family;
use crate::error::{Error, Result, error, fail};

pub struct Dialect {
    /// The options of Jinja's environment, from which the next two fields come.
    pub settings: hostctl_sdk::Map,
    pub syntax: SyntaxConfig,
    pub newline: String,
    pub max_depth: usize,
}

pub fn parse(
    source: &str,
    path: Option<Name>,
    first_line: u32,
    dialect: &Dialect,
) -> Result<Template> {
    let normalized;
    let source = if source.contains('\r') {
        normalized = source.replace("\r\n", "\n").replace('\r', "\n");
        &normalized
    } else {
        source
    };
    let source = &*tokens::with_plain_spaces(source, &dialect.syntax);
    let locate = |problem: Error, line| problem.locate(|| tree::place(path.as_deref(), line));
    let lexemes = tokens::lexemes(source, dialect.syntax.clone(), first_line)
        .map_err(|(problem, line)| locate(problem, line))?;
    let mut parser = Parser { lexemes: &lexemes, position: 0, dialect, state: State::default() };
    let body = parser
        .template()
        .map_err(|problem| locate(problem, parser.state.error_line.unwrap_or(parser.line())))?;
    Ok(Template { body, blocks: parser.state.blocks, path })
}

struct Parser<'a> {
    lexemes: &'a [Lexeme<'a>],
    position: usize,
    dialect: &'a Dialect,
    state: State,
}

#[derive(Default)]
struct State {
    depth: usize,
    in_loop: bool,
    /// Whether the statement being read is directly under an `if`.
    conditional: bool,
    /// Unknown filters and tests that no condition guards, with their lines.
    unknown: Vec<(Family, Name, u32)>,
    /// Each use of a name that changes how the loop or macro around it works.
    special_names: Vec<&'static str>,
    blocks: Vec<Rc<Block>>,
    /// Set when an error belongs to an earlier line than the one being read.
    error_line: Option<u32>,
}

impl<'a> Parser<'a> {
    fn peek(&self) -> &'a Lexeme<'a> {
        self.ahead(0)
    }

    fn ahead(&self, distance: usize) -> &'a Lexeme<'a> {
        &self.lexemes[(self.position + distance).min(self.lexemes.len() - 1)]
    }

    fn line(&self) -> u32 {
        self.peek().line
    }

    fn advance(&mut self) -> &'a Lexeme<'a> {
        let lexeme = self.peek();
        self.position += 1;
        lexeme
    }

    /// Whether a keyword or a symbol comes next.
    fn at(&self, word: &str) -> bool {
        self.peek().word() == word
    }

    fn accept(&mut self, word: &str) -> bool {
        let found = self.at(word);
        self.position += usize::from(found);
        found
    }

    fn accept_pair(&mut self, first: &str, second: &str) -> bool {
        let found = self.at(first) && self.ahead(1).word() == second;
        self.position += 2 * usize::from(found);
        found
    }

    fn expect(&mut self, word: &str) -> Result<()> {
        if self.accept(word) { Ok(()) } else { Err(self.unexpected(&format!("'{word}'"))) }
    }

    fn at_tag_end(&self) -> bool {
        matches!(self.peek().kind, Kind::Delimiter(Token::BlockEnd | Token::VariableEnd))
    }

    fn end_tag(&mut self) -> Result<()> {
        if !self.at_tag_end() {
            return Err(self.unexpected("the end of the tag"));
        }
        self.position += 1;
        Ok(())
    }

    fn name(&mut self) -> Result<&'a str> {
        match self.peek().kind {
            Kind::Name => Ok(self.advance().text),
            _ => Err(self.unexpected("a name")),
        }
    }

    fn unexpected(&self, wanted: &str) -> Error {
        let found = match self.peek().kind {
            Kind::End => "the end of the template".into(),
            Kind::Literal(_) | Kind::Text { .. } => "a literal".into(),
            _ => format!("'{}'", self.peek().text.trim()),
        };
        error!("syntax error: expected {wanted}, found {found}")
    }

    fn nested<T>(&mut self, read: impl FnOnce(&mut Self) -> Result<T>) -> Result<T> {
        if self.state.depth >= self.dialect.max_depth {
            fail!(
                "the template is nested more than {} deep (limits.depth)",
                self.dialect.max_depth
            );
        }
        self.state.depth += 1;
        let result = read(self);
        self.state.depth -= 1;
        result
    }

    /// Reads items separated by commas, up to and including `close`.
    fn separated<T>(
        &mut self,
        close: &str,
        mut item: impl FnMut(&mut Self) -> Result<T>,
    ) -> Result<Vec<T>> {
        let mut items = Vec::new();
        while !self.accept(close) {
            items.push(item(self)?);
            if !self.at(close) && !self.accept(",") {
                return Err(self.unexpected(&format!("',' or '{close}'")));
            }
        }
        Ok(items)
    }
}

impl Lexeme<'_> {
    fn word(&self) -> &str {
        if matches!(self.kind, Kind::Name | Kind::Symbol) { self.text } else { "" }
    }
}
