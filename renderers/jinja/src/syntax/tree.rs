//! A template, ready to run.

use std::rc::Rc;

use hostctl_sdk::Place;

use crate::builtin::Builtin;
use crate::object::Obj;
use crate::python::arithmetic::Operator;

pub type Name = Rc<str>;

pub struct Template {
    /// `None` for the render's own input.
    pub path: Option<Name>,
    pub body: Vec<Statement>,
    pub blocks: Vec<Rc<Block>>,
}

pub fn place(path: Option<&str>, line: u32) -> Place {
    path.map_or(Place::InputLine(line), |path| Place::File { path: path.into(), line })
}

pub struct Statement {
    pub kind: StatementKind,
    pub line: u32,
}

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

pub enum Imported {
    Module(Name),
    /// `import_yaml` and its kin: the template's output, through a filter.
    Loaded(Name, Builtin),
    /// Pairs of an exported name and its alias.
    Names(Vec<(Name, Name)>),
}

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

pub struct Macro {
    pub name: Name,
    pub parameters: Vec<(Name, Option<Expression>)>,
    pub body: Vec<Statement>,
    /// A macro accepts each of these only if its body mentions it.
    pub uses_varargs: bool,
    pub uses_kwargs: bool,
    pub uses_caller: bool,
}

pub struct Block {
    pub name: Name,
    pub scoped: bool,
    pub required: bool,
    pub body: Vec<Statement>,
}

pub enum Target {
    Name(Name),
    Attribute { namespace: Name, name: Name },
    Unpack(Vec<Target>),
}

pub struct Expression {
    pub kind: Box<ExpressionKind>,
    pub line: u32,
}

pub enum ExpressionKind {
    Constant(Obj),
    Variable(Name),
    List(Vec<Expression>),
    Tuple(Vec<Expression>),
    Dict(Vec<(Expression, Expression)>),
    Attribute(Expression, Name),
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

#[derive(Clone, Copy, PartialEq)]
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

#[derive(Default)]
pub struct Arguments {
    pub positional: Vec<Expression>,
    pub keywords: Vec<(Name, Expression)>,
    pub star: Option<Expression>,
    pub double_star: Option<Expression>,
}

pub struct Application {
    pub function: Function,
    pub arguments: Arguments,
}

pub enum Function {
    Known(Builtin),
    /// An unknown name under a condition is an error only if it is reached.
    Unknown(crate::builtin::Family, Name),
}
