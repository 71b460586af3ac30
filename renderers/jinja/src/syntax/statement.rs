//! Tags: Jinja2's, those of its `do` and `loopcontrols` extensions, and Salt's.

use std::mem::replace;
use std::rc::Rc;

use minijinja::machinery::Token;

use super::Parser;
use super::tokens::Kind;
use super::tree::{
    Application, Arguments, Block, Expression, ExpressionKind, For, Function, Imported, Macro,
    Name, Statement, StatementKind as S,
};
use crate::builtin::Family;
use crate::error::{Result, error, fail};

pub const TAGS: [&str; 24] = [
    "autoescape",
    "block",
    "break",
    "call",
    "continue",
    "do",
    "extends",
    "filter",
    "for",
    "from",
    "if",
    "import",
    "import_json",
    "import_text",
    "import_yaml",
    "include",
    "load_json",
    "load_text",
    "load_yaml",
    "macro",
    "print",
    "profile",
    "set",
    "with",
];

/// A tag whose body is being read.
#[derive(Clone, Copy)]
struct Opener<'a> {
    tag: &'a str,
    line: u32,
}

impl<'a> Parser<'a> {
    pub(super) fn template(&mut self) -> Result<Vec<Statement>> {
        let body = self.statements(None, &[])?;
        if let Some((family, name, line)) = self.state.unknown.first() {
            self.state.error_line = Some(*line);
            return Err(family.unknown(name));
        }
        Ok(body)
    }

    /// Reads up to a tag named in `closers`, and stops at its name.
    fn statements(
        &mut self,
        opener: Option<Opener<'_>>,
        closers: &[&str],
    ) -> Result<Vec<Statement>> {
        let mut body = Vec::new();
        loop {
            let lexeme = self.advance();
            let kind = match (&lexeme.kind, opener) {
                (Kind::Text { trimmed_by }, _) => {
                    let newline = self.dialect.newline.as_str();
                    let text = if newline == "\n" {
                        lexeme.text.into()
                    } else {
                        lexeme.text.replace('\n', newline).into()
                    };
                    S::Text { text, trimmed_by: *trimmed_by }
                }
                (Kind::Delimiter(Token::VariableStart), _) => {
                    S::Print(vec![self.items(Self::expression)?])
                }
                (Kind::End, None) => return Ok(body),
                (Kind::End, Some(Opener { tag, line })) => {
                    self.state.error_line = Some(line);
                    fail!("syntax error: this '{tag}' has no '{}'", closers[0]);
                }
                _ if closers.contains(&self.peek().word()) => return Ok(body),
                _ if TAGS.contains(&self.peek().word()) => self.nested(Self::tag)?,
                _ => return Err(self.misplaced_tag(opener, closers)?),
            };
            if !matches!(kind, S::Text { .. }) {
                self.end_tag()?;
            }
            body.push(Statement { kind, line: lexeme.line });
        }
    }

    fn misplaced_tag(
        &mut self,
        opener: Option<Opener<'_>>,
        closers: &[&str],
    ) -> Result<crate::error::Error> {
        let name = self.name()?;
        let help = hostctl_data::suggestion(name, TAGS.iter().chain(closers));
        let open = opener.map(|Opener { tag, line }| {
            format!("; the '{tag}' on line {line} still needs its '{}'", closers[0])
        });
        Ok(error!("syntax error: unexpected tag '{name}'{}", open.unwrap_or_default())
            .with_help(help))
    }

    /// The rest of an opening tag, and its body. Also gives the name of the tag that closed it.
    fn branch(
        &mut self,
        opener: Opener<'_>,
        closers: &[&str],
    ) -> Result<(Vec<Statement>, &'a str)> {
        self.accept(":");
        self.end_tag()?;
        Ok((self.statements(Some(opener), closers)?, self.advance().text))
    }

    /// A body with a scope of its own.
    fn body(&mut self, opener: Opener<'_>, closer: &str) -> Result<Vec<Statement>> {
        let conditional = replace(&mut self.state.conditional, false);
        let (body, _) = self.branch(opener, &[closer])?;
        self.state.conditional = conditional;
        Ok(body)
    }

    /// A body that runs apart from any loop around it.
    fn detached_body(&mut self, opener: Opener<'_>, closer: &str) -> Result<Vec<Statement>> {
        let in_loop = replace(&mut self.state.in_loop, false);
        let body = self.body(opener, closer)?;
        self.state.in_loop = in_loop;
        Ok(body)
    }

    fn tag(&mut self) -> Result<S> {
        let lexeme = self.advance();
        let opener = Opener { tag: lexeme.text, line: lexeme.line };
        Ok(match opener.tag {
            "if" => self.conditional(opener)?,
            "for" => S::For(Rc::new(self.for_loop(opener)?)),
            "break" | "continue" if !self.state.in_loop => {
                fail!("syntax error: '{}' is outside a loop", opener.tag)
            }
            "break" => S::Break,
            "continue" => S::Continue,
            "do" => S::Do(self.items(Self::expression)?),
            "print" => S::Print(self.until_tag_end(Self::expression)?),
            "set" => self.set(opener)?,
            "with" => {
                let binding = |parser: &mut Self| {
                    Ok((parser.target()?, parser.expect("=").and_then(|()| parser.expression())?))
                };
                S::With {
                    bindings: self.until_tag_end(binding)?,
                    body: self.body(opener, "endwith")?,
                }
            }
            "filter" => {
                let first = self.filter()?;
                S::Filter {
                    filters: self.more_filters(vec![first])?,
                    body: self.body(opener, "endfilter")?,
                }
            }
            "autoescape" => S::Autoescape {
                enabled: self.expression()?,
                body: self.body(opener, "endautoescape")?,
            },
            "macro" => {
                let (name, parameters) = (self.variable_name()?, self.parameters()?);
                S::Macro(self.macro_body(name, parameters, opener, "endmacro")?)
            }
            "call" => self.call_block(opener)?,
            "block" => self.block(opener)?,
            "extends" => S::Extends(self.expression()?),
            "include" => S::Include {
                template: self.expression()?,
                ignore_missing: self.accept_pair("ignore", "missing"),
                with_context: self.context_choice().unwrap_or(true),
            },
            "from" => self.import_names()?,
            "profile" => {
                self.expect("as").and_then(|()| self.expression())?;
                S::Group(self.branch(opener, &["endprofile"])?.0)
            }
            "load_json" | "load_text" | "load_yaml" => {
                let target = self.expect("as").and_then(|()| self.target())?;
                let function = Function::from((Family::Filter, opener.tag));
                let filters = vec![Application { function, arguments: Arguments::default() }];
                S::SetBlock { target, filters, body: self.detached_body(opener, "endload")? }
            }
            _ => self.import(opener.tag.strip_prefix("import_"))?,
        })
    }

    fn until_tag_end<T>(&mut self, item: impl Fn(&mut Self) -> Result<T>) -> Result<Vec<T>> {
        let mut items = Vec::new();
        while !self.at_tag_end() && (items.is_empty() || self.accept(",")) {
            items.push(item(self)?);
        }
        Ok(items)
    }

    fn conditional(&mut self, opener: Opener<'_>) -> Result<S> {
        let conditional = replace(&mut self.state.conditional, true);
        let (mut branches, mut next) = (Vec::new(), "elif");
        while next == "elif" {
            let condition = self.items(Self::disjunction)?;
            let (body, closer) = self.branch(opener, &["endif", "elif", "else"])?;
            branches.push((condition, body));
            next = closer;
        }
        let otherwise = if next == "else" { self.branch(opener, &["endif"])?.0 } else { vec![] };
        self.state.conditional = conditional;
        Ok(S::If { branches, otherwise })
    }

    fn for_loop(&mut self, opener: Opener<'_>) -> Result<For> {
        let target = self.target()?;
        self.expect("in")?;
        let source = self.items(Self::disjunction)?;
        let conditional = replace(&mut self.state.conditional, false);
        let condition = self.accept("if").then(|| self.expression()).transpose()?;
        let recursive = self.accept("recursive");
        let (in_loop, names_before) =
            (replace(&mut self.state.in_loop, true), self.state.special_names.len());
        let (body, closer) = self.branch(opener, &["endfor", "else"])?;
        self.state.in_loop = in_loop;
        let uses_loop = recursive || self.state.special_names[names_before..].contains(&"loop");
        let otherwise = if closer == "else" { self.body(opener, "endfor")? } else { vec![] };
        self.state.conditional = conditional;
        Ok(For { target, source, condition, recursive, uses_loop, body, otherwise })
    }

    fn set(&mut self, opener: Opener<'_>) -> Result<S> {
        let target = self.target()?;
        Ok(if self.accept("=") {
            S::Set { target, value: self.items(Self::expression)? }
        } else {
            S::SetBlock {
                target,
                filters: self.more_filters(vec![])?,
                body: self.body(opener, "endset")?,
            }
        })
    }

    fn more_filters(&mut self, mut filters: Vec<Application>) -> Result<Vec<Application>> {
        while self.accept("|") {
            filters.push(self.filter()?);
        }
        Ok(filters)
    }

    fn parameters(&mut self) -> Result<Vec<(Name, Option<Expression>)>> {
        self.expect("(")?;
        let conditional = replace(&mut self.state.conditional, false);
        let parameters = self.separated(")", |parser| {
            Ok((
                Name::from(parser.variable_name()?),
                parser.accept("=").then(|| parser.expression()).transpose()?,
            ))
        })?;
        self.state.conditional = conditional;
        if let Some([_, (name, _)]) =
            parameters.array_windows().find(|[first, next]| first.1.is_some() && next.1.is_none())
        {
            fail!(
                "syntax error: '{name}' needs a default, because the parameter before it has one"
            );
        }
        Ok(parameters)
    }

    fn macro_body(
        &mut self,
        name: &str,
        parameters: Vec<(Name, Option<Expression>)>,
        opener: Opener<'_>,
        closer: &str,
    ) -> Result<Rc<Macro>> {
        let names_before = self.state.special_names.len();
        let body = self.detached_body(opener, closer)?;
        let [uses_varargs, uses_kwargs, uses_caller] =
            ["varargs", "kwargs", "caller"].map(|special| {
                self.state.special_names[names_before..].contains(&special)
                    && parameters.iter().all(|(name, _)| **name != *special)
            });
        Ok(Rc::new(Macro {
            name: name.into(),
            parameters,
            body,
            uses_varargs,
            uses_kwargs,
            uses_caller,
        }))
    }

    fn call_block(&mut self, opener: Opener<'_>) -> Result<S> {
        let parameters = if self.at("(") { self.parameters()? } else { vec![] };
        let ExpressionKind::Call(callee, arguments) = *self.expression()?.kind else {
            fail!("syntax error: 'call' must be followed by a call");
        };
        Ok(S::CallBlock {
            callee,
            arguments,
            caller: self.macro_body("caller", parameters, opener, "endcall")?,
        })
    }

    fn block(&mut self, opener: Opener<'_>) -> Result<S> {
        let (name, scoped, required) =
            (self.name()?, self.accept("scoped"), self.accept("required"));
        let names_before = self.state.special_names.len();
        let body = self.detached_body(opener, "endblock")?;
        self.accept(name);
        self.state.special_names.truncate(names_before);
        self.state.special_names.extend(scoped.then_some("loop"));
        if self.state.blocks.iter().any(|block| *block.name == *name) {
            fail!("syntax error: the block '{name}' is defined twice");
        }
        let block = Rc::new(Block { name: name.into(), scoped, required, body });
        self.state.blocks.push(block.clone());
        Ok(S::Block(block))
    }

    fn context_choice(&mut self) -> Option<bool> {
        [("with", true), ("without", false)]
            .into_iter()
            .find(|(word, _)| self.accept_pair(word, "context"))
            .map(|(_, with)| with)
    }

    fn import(&mut self, format: Option<&str>) -> Result<S> {
        let template = self.expression()?;
        let name = self.expect("as").and_then(|()| self.variable_name())?.into();
        let binding = match format {
            Some(format) => {
                Imported::Loaded(name, (Family::Filter, &*format!("load_{format}")).into())
            }
            None => Imported::Module(name),
        };
        Ok(S::Import { template, binding, with_context: self.context_choice().unwrap_or(false) })
    }

    fn import_names(&mut self) -> Result<S> {
        let template = self.expression()?;
        self.expect("import")?;
        let mut names = Vec::new();
        let with_context = loop {
            if let Some(choice) = self.context_choice() {
                break choice;
            }
            if !names.is_empty() && !self.accept(",") {
                break false;
            }
            if let Some(choice) = self.context_choice() {
                break choice;
            }
            let name = self.variable_name()?;
            if name.starts_with('_') {
                fail!("syntax error: '{name}' starts with an underscore, so it cannot be imported");
            }
            let alias = if self.accept("as") { self.variable_name()? } else { name };
            names.push((name.into(), alias.into()));
        };
        Ok(S::Import { template, with_context, binding: Imported::Names(names) })
    }
}
