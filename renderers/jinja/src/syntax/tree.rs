//! A template, ready to run.

use std::rc::Rc;

use hostctl_sdk::Place;
use serde::{Deserialize, Serialize};

use super::stored;
use crate::builtin::{Builtin, Family};
use crate::error::Result;
use crate::object::Obj;
use crate::python::arithmetic::Operator;

pub type Name = Rc<str>;

#[derive(Serialize, Deserialize)]
pub struct Template {
    /// `None` for the render's own input.
    #[serde(skip)]
    pub path: Option<Name>,
    pub body: Vec<Statement>,
    pub blocks: Vec<Rc<Block>>,
}

pub fn place(path: Option<&str>, line: u32) -> Place {
    path.map_or(Place::InputLine(line), |path| Place::File { path: path.into(), line })
}

#[derive(Serialize, Deserialize)]
pub struct Statement {
    pub kind: StatementKind,
    pub line: u32,
}

#[derive(Serialize, Deserialize)]
pub enum StatementKind {
    /// `trimmed_by` is the line of a tag that removed a line break just before the text.
    Text {
        text: Box<str>,
        trimmed_by: Option<u32>,
    },
    Print(Vec<Expression>),
    If {
        branches: Vec<(Expression, Vec<Statement>)>,
        otherwise: Vec<Statement>,
    },
    For(Rc<For>),
    Break,
    Continue,
    Do(Expression),
    Set {
        target: Target,
        value: Expression,
    },
    SetBlock {
        target: Target,
        filters: Vec<Application>,
        body: Vec<Statement>,
    },
    With {
        bindings: Vec<(Target, Expression)>,
        body: Vec<Statement>,
    },
    Filter {
        filters: Vec<Application>,
        body: Vec<Statement>,
    },
    Autoescape {
        enabled: Expression,
        body: Vec<Statement>,
    },
    /// Statements that share the scope around them.
    Group(Vec<Statement>),
    Macro(Rc<Macro>),
    CallBlock {
        callee: Expression,
        arguments: Arguments,
        caller: Rc<Macro>,
    },
    Block(Rc<Block>),
    Extends(Expression),
    Include {
        template: Expression,
        ignore_missing: bool,
        with_context: bool,
    },
    Import {
        template: Expression,
        with_context: bool,
        binding: Imported,
    },
}

#[derive(Serialize, Deserialize)]
pub enum Imported {
    Module(Name),
    /// `import_yaml` and its kin: the template's output, through a filter.
    Loaded(Name, Function),
    /// Pairs of an exported name and its alias.
    Names(Vec<(Name, Name)>),
}

#[derive(Serialize, Deserialize)]
pub struct For {
    pub target: Target,
    pub source: Expression,
    pub condition: Option<Expression>,
    pub recursive: bool,
    /// Jinja defines `loop` only for a body that mentions it.
    pub uses_loop: bool,
    pub body: Vec<Statement>,
    pub otherwise: Vec<Statement>,
}

#[derive(Serialize, Deserialize)]
pub struct Macro {
    pub name: Name,
    pub parameters: Vec<(Name, Option<Expression>)>,
    pub body: Vec<Statement>,
    /// A macro accepts each of these only if its body mentions it.
    pub uses_varargs: bool,
    pub uses_kwargs: bool,
    pub uses_caller: bool,
}

#[derive(Serialize, Deserialize)]
pub struct Block {
    pub name: Name,
    pub scoped: bool,
    pub required: bool,
    pub body: Vec<Statement>,
}

#[derive(Serialize, Deserialize)]
pub enum Target {
    Name(#[serde(deserialize_with = "stored::name")] Name),
    Attribute { namespace: Name, name: Name },
    Unpack(Vec<Target>),
}

#[derive(Serialize, Deserialize)]
pub struct Expression {
    #[serde(serialize_with = "stored::unless_deep")]
    pub kind: Box<ExpressionKind>,
    pub line: u32,
}

#[derive(Serialize, Deserialize)]
pub enum ExpressionKind {
    Constant(#[serde(with = "stored::constant")] Obj),
    Variable(#[serde(deserialize_with = "stored::name")] Name),
    List(Vec<Expression>),
    Tuple(Vec<Expression>),
    Dict(Vec<(Expression, Expression)>),
    Attribute(Expression, #[serde(deserialize_with = "stored::name")] Name),
    Item(Expression, Expression),
    Slice(Expression, [Option<Expression>; 3]),
    Call(Expression, Arguments),
    /// A filter or a test.
    Apply(Expression, Application),
    Not(Expression),
    Sign {
        negative: bool,
        operand: Expression,
    },
    Arithmetic(Operator, Expression, Expression),
    Concat(Vec<Expression>),
    Compare(Expression, Vec<(Comparison, Expression)>),
    And(Expression, Expression),
    Or(Expression, Expression),
    Choice {
        condition: Expression,
        then: Expression,
        otherwise: Option<Expression>,
    },
}

#[derive(Clone, Copy, PartialEq, Serialize, Deserialize)]
pub enum Comparison {
    Equal,
    NotEqual,
    Less,
    LessOrEqual,
    Greater,
    GreaterOrEqual,
    In,
    NotIn,
}

#[derive(Default, Serialize, Deserialize)]
pub struct Arguments {
    pub positional: Vec<Expression>,
    pub keywords: Vec<(Name, Expression)>,
    pub star: Option<Expression>,
    pub double_star: Option<Expression>,
}

#[derive(Serialize, Deserialize)]
pub struct Application {
    pub function: Function,
    pub arguments: Arguments,
}

/// A filter or a test.
#[derive(Serialize, Deserialize)]
#[serde(from = "(Family, &str)")]
pub struct Function {
    family: Family,
    name: Name,
    #[serde(skip)]
    builtin: Option<Builtin>,
}

impl From<(Family, &str)> for Function {
    fn from((family, name): (Family, &str)) -> Function {
        Function { family, name: name.into(), builtin: family.find(name) }
    }
}

impl Function {
    pub fn is(&self, name: &str) -> bool {
        *self.name == *name
    }

    pub fn is_known(&self) -> bool {
        self.builtin.is_some()
    }

    /// An unknown name under a condition is an error only if it is reached.
    pub fn builtin(&self) -> Result<Builtin> {
        self.builtin.ok_or_else(|| self.family.unknown(&self.name))
    }
}
