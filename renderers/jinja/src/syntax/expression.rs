//! Expressions, from the loosest operator to the tightest.

use std::borrow::Cow;

use super::Parser;
use super::tokens::Kind;
use super::tree::{
    Application, Arguments, Comparison, Expression, ExpressionKind as E, Function, Target,
};
use crate::builtin::Family;
use crate::error::{Result, fail};
use crate::object::Obj;
use crate::python::arithmetic::Operator;

const SPECIAL_NAMES: [&str; 4] = ["loop", "varargs", "kwargs", "caller"];

fn node(kind: E, line: u32) -> Expression {
    Expression { kind: Box::new(kind), line }
}

fn constant(name: &str) -> Option<Obj> {
    match name {
        "true" | "True" => Some(true.into()),
        "false" | "False" => Some(false.into()),
        "none" | "None" => Some(Obj::None),
        _ => None,
    }
}

impl<'a> Parser<'a> {
    /// One item, or a tuple of them that needs no brackets.
    pub(super) fn items(
        &mut self,
        item: fn(&mut Self) -> Result<Expression>,
    ) -> Result<Expression> {
        let line = self.line();
        let first = item(self)?;
        if !self.at(",") {
            return Ok(first);
        }
        let mut items = vec![first];
        while self.accept(",") && !self.at_tag_end() && !self.at(")") {
            items.push(item(self)?);
        }
        Ok(node(E::Tuple(items), line))
    }

    pub(super) fn expression(&mut self) -> Result<Expression> {
        self.nested(|parser| {
            let (line, unknown_before) = (parser.line(), parser.state.unknown.len());
            let mut then = parser.disjunction()?;
            while parser.accept("if") {
                let condition = parser.disjunction()?;
                let otherwise = parser.accept("else").then(|| parser.expression()).transpose()?;
                then = node(E::Choice { condition, then, otherwise }, line);
                parser.state.unknown.truncate(unknown_before);
            }
            Ok(then)
        })
    }

    /// An expression that leaves a following `if` alone.
    pub(super) fn disjunction(&mut self) -> Result<Expression> {
        self.chain("or", Self::conjunction, E::Or)
    }

    fn conjunction(&mut self) -> Result<Expression> {
        self.chain("and", Self::negation, E::And)
    }

    fn chain(
        &mut self,
        keyword: &str,
        operand: fn(&mut Self) -> Result<Expression>,
        combine: fn(Expression, Expression) -> E,
    ) -> Result<Expression> {
        let mut left = operand(self)?;
        while self.at(keyword) {
            let line = self.advance().line;
            left = node(combine(left, operand(self)?), line);
        }
        Ok(left)
    }

    fn negation(&mut self) -> Result<Expression> {
        let line = self.line();
        if self.accept("not") {
            Ok(node(E::Not(self.nested(Self::negation)?), line))
        } else {
            self.comparison()
        }
    }

    fn comparison(&mut self) -> Result<Expression> {
        let line = self.line();
        let first = self.arithmetic(0)?;
        let mut links = Vec::new();
        loop {
            let comparison = match self.peek().word() {
                "==" => Comparison::Equal,
                "!=" => Comparison::NotEqual,
                "<" => Comparison::Less,
                "<=" => Comparison::LessOrEqual,
                ">" => Comparison::Greater,
                ">=" => Comparison::GreaterOrEqual,
                "in" => Comparison::In,
                "not" if self.ahead(1).word() == "in" => Comparison::NotIn,
                _ => {
                    return Ok(if links.is_empty() {
                        first
                    } else {
                        node(E::Compare(first, links), line)
                    });
                }
            };
            self.position += 1 + usize::from(comparison == Comparison::NotIn);
            links.push((comparison, self.arithmetic(0)?));
        }
    }

    /// Operators that bind at least as tightly as `floor`. All group to the left, `**` too.
    fn arithmetic(&mut self, floor: u8) -> Result<Expression> {
        let mut left = self.unary(true)?;
        loop {
            let (strength, operator) = match self.peek().word() {
                "+" => (0, Some(Operator::Add)),
                "-" => (0, Some(Operator::Subtract)),
                "~" => (1, None),
                "*" => (2, Some(Operator::Multiply)),
                "/" => (2, Some(Operator::Divide)),
                "//" => (2, Some(Operator::FloorDivide)),
                "%" => (2, Some(Operator::Modulo)),
                "**" => (3, Some(Operator::Power)),
                _ => return Ok(left),
            };
            if strength < floor {
                return Ok(left);
            }
            let line = self.advance().line;
            let right = self.arithmetic(strength + 1)?;
            match (operator, &mut *left.kind) {
                (Some(operator), _) => left = node(E::Arithmetic(operator, left, right), line),
                (None, E::Concat(parts)) => parts.push(right),
                (None, _) => left = node(E::Concat(vec![left, right]), line),
            }
        }
    }

    /// A sign binds more tightly than a filter: `-1|abs` is 1.
    fn unary(&mut self, with_filters: bool) -> Result<Expression> {
        let line = self.line();
        let mut value = match self.peek().word() {
            sign @ ("-" | "+") => {
                self.advance();
                node(
                    E::Sign {
                        negative: sign == "-",
                        operand: self.nested(|parser| parser.unary(false))?,
                    },
                    line,
                )
            }
            _ => self.primary()?,
        };
        value = self.postfix(value)?;
        while with_filters && matches!(self.peek().word(), "|" | "is" | "(") {
            let lexeme = self.advance();
            let kind = match lexeme.text {
                "|" => E::Apply(value, self.filter()?),
                "(" => E::Call(value, self.arguments()?),
                _ if self.accept("not") => E::Not(node(E::Apply(value, self.test()?), lexeme.line)),
                _ => E::Apply(value, self.test()?),
            };
            value = node(kind, lexeme.line);
        }
        Ok(value)
    }

    fn primary(&mut self) -> Result<Expression> {
        let lexeme = self.advance();
        let kind = match (&lexeme.kind, lexeme.text) {
            (Kind::Name, name) => {
                self.state
                    .special_names
                    .extend(SPECIAL_NAMES.iter().find(|special| **special == name));
                constant(name).map_or_else(|| E::Variable(name.into()), E::Constant)
            }
            (Kind::Literal(Obj::Str(first)), _) => {
                let mut text = first.clone();
                while let Kind::Literal(Obj::Str(next)) = &self.peek().kind {
                    text = [&*text, next].concat().into();
                    self.advance();
                }
                E::Constant(Obj::Str(text))
            }
            (Kind::Literal(number), _) => E::Constant(number.clone()),
            (Kind::Symbol, "(") if self.accept(")") => E::Tuple(vec![]),
            (Kind::Symbol, "(") => {
                let inner = self.items(Self::expression)?;
                return self.expect(")").map(|()| inner);
            }
            (Kind::Symbol, "[") => E::List(self.separated("]", Self::expression)?),
            (Kind::Symbol, "{") => E::Dict(self.separated("}", |parser| {
                let key = parser.expression()?;
                parser.expect(":")?;
                Ok((key, parser.expression()?))
            })?),
            _ => {
                self.position -= 1;
                return Err(self.unexpected("an expression"));
            }
        };
        Ok(node(kind, lexeme.line))
    }

    fn postfix(&mut self, mut value: Expression) -> Result<Expression> {
        while matches!(self.peek().word(), "." | "[" | "(") {
            let lexeme = self.advance();
            let kind = match (lexeme.text, &self.peek().kind) {
                (".", Kind::Literal(index @ Obj::Int(_))) => {
                    E::Item(value, node(E::Constant(index.clone()), self.advance().line))
                }
                (".", _) => E::Attribute(value, self.name()?.into()),
                ("[", _) => self.subscript(value)?,
                _ => E::Call(value, self.arguments()?),
            };
            value = node(kind, lexeme.line);
        }
        Ok(value)
    }

    fn subscript(&mut self, value: Expression) -> Result<E> {
        let bound = |parser: &mut Self| {
            (!matches!(parser.peek().word(), ":" | "]"))
                .then(|| parser.items(Self::expression))
                .transpose()
        };
        let kind = match bound(self)? {
            Some(index) if !self.at(":") => E::Item(value, index),
            start => {
                self.expect(":")?;
                let stop = bound(self)?;
                E::Slice(value, [start, stop, if self.accept(":") { bound(self)? } else { None }])
            }
        };
        self.expect("]").map(|()| kind)
    }

    /// What follows an opening bracket.
    fn arguments(&mut self) -> Result<Arguments> {
        let mut all = Arguments::default();
        self.separated(")", |parser| {
            let named = matches!(parser.peek().kind, Kind::Name) && parser.ahead(1).word() == "=";
            if all.double_star.is_none() && parser.accept("**") {
                all.double_star = Some(parser.expression()?);
            } else if all.double_star.is_none() && all.star.is_none() && parser.accept("*") {
                all.star = Some(parser.expression()?);
            } else if all.double_star.is_none() && named {
                let name = parser.name()?;
                if all.keywords.iter().any(|(earlier, _)| **earlier == *name) {
                    fail!("syntax error: the argument '{name}' is given twice");
                }
                parser.advance();
                all.keywords.push((name.into(), parser.expression()?));
            } else if all.double_star.is_none() && all.star.is_none() && all.keywords.is_empty() {
                all.positional.push(parser.expression()?);
            } else {
                fail!("syntax error: arguments go in the order positional, named, *list, **map");
            }
            Ok(())
        })?;
        Ok(all)
    }

    fn function(&mut self, family: Family) -> Result<Function> {
        let line = self.line();
        let mut name = Cow::from(self.name()?);
        while self.accept(".") {
            name = format!("{name}.{}", self.name()?).into();
        }
        let function = Function::from((family, &*name));
        if !function.is_known() && !self.state.conditional {
            self.state.unknown.push((family, name.into(), line));
        }
        Ok(function)
    }

    pub(super) fn filter(&mut self) -> Result<Application> {
        let function = self.function(Family::Filter)?;
        Ok(Application {
            function,
            arguments: if self.accept("(") { self.arguments()? } else { Arguments::default() },
        })
    }

    /// A test may take one argument without brackets: `x is divisibleby 3`.
    fn test(&mut self) -> Result<Application> {
        let function = self.function(Family::Test)?;
        let mut arguments = Arguments::default();
        match (&self.peek().kind, self.peek().word()) {
            (_, "(") => arguments = self.expect("(").and_then(|()| self.arguments())?,
            (_, "is") => fail!("syntax error: tests cannot be chained with 'is'"),
            (_, "else" | "or" | "and") => {}
            (Kind::Name | Kind::Literal(_), _) | (_, "[" | "{") => {
                let argument = self.primary()?;
                arguments.positional.push(self.postfix(argument)?);
            }
            _ => {}
        }
        Ok(Application { function, arguments })
    }

    pub(super) fn variable_name(&mut self) -> Result<&'a str> {
        let name = self.name()?;
        if constant(name).is_some() {
            fail!("syntax error: cannot assign to '{name}'");
        }
        Ok(name)
    }

    pub(super) fn target(&mut self) -> Result<Target> {
        let first = self.single_target()?;
        if !self.at(",") {
            return Ok(first);
        }
        let mut targets = vec![first];
        while self.accept(",") && !self.at_tag_end() && !self.at("in") && !self.at(")") {
            targets.push(self.single_target()?);
        }
        Ok(Target::Unpack(targets))
    }

    fn single_target(&mut self) -> Result<Target> {
        if self.accept("(") {
            let inner = self.nested(Self::target)?;
            return self.expect(")").map(|()| inner);
        }
        let name = self.variable_name()?.into();
        Ok(if self.accept(".") {
            Target::Attribute { namespace: name, name: self.name()?.into() }
        } else {
            Target::Name(name)
        })
    }
}
