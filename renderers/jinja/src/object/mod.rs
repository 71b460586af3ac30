//! The values that templates work with. They behave as Python's do: lists and dicts are shared and
//! mutable, and integers have no bound.

mod characters;
mod compare;
mod convert;
mod cursor;
mod deferred;
mod dict;
mod display;
mod members;
mod remote;
mod undefined;

use std::any::Any;
use std::cell::RefCell;
use std::rc::Rc;

pub use characters::Characters;
pub use compare::{Key, sort};
pub use cursor::{Cursor, Range};
pub use dict::{Dict, View};
use hostctl_sdk::value::BigInt;
pub use members::Members;
pub use undefined::{Reason, Undefined};

use crate::builtin::Args;
use crate::error::{Error, Result, error};
use crate::eval::Vm;

#[derive(Clone, Default)]
pub enum Obj {
    /// An optional argument that was left out. It acts as `None`.
    Absent,
    Undefined(Rc<Undefined>),
    #[default]
    None,
    Bool(bool),
    Int(i64),
    BigInt(Rc<BigInt>),
    Float(f64),
    Str(Rc<str>),
    /// A string that is safe as HTML. Salt's `yaml` and `json` filters give these.
    Markup(Rc<str>),
    Bytes(Rc<[u8]>),
    List(Rc<RefCell<Vec<Obj>>>),
    Tuple(Rc<Tuple>),
    Dict(Rc<Dict>),
    /// Its members are the dict's keys.
    Set(Rc<Dict>),
    View(View, Rc<Dict>),
    Range(Rc<Range>),
    Generator(Rc<RefCell<dyn Iterator<Item = Result<Obj>>>>),
    Custom(Rc<dyn Custom>),
}

pub struct Tuple {
    pub items: Vec<Obj>,
    /// Names by which the items can also be read.
    pub fields: &'static [&'static str],
}

/// An object that is not data: a macro, a module, a loop, `salt`.
pub trait Custom: Any {
    fn type_name(&self) -> &'static str;

    fn attribute(self: Rc<Self>, _vm: &Vm, _name: &str) -> Result<Option<Obj>> {
        Ok(None)
    }

    /// Candidates for a misspelt attribute.
    fn attribute_names(&self) -> Vec<Rc<str>> {
        vec![]
    }

    fn is_callable(&self) -> bool {
        false
    }

    fn call(&self, _vm: &Vm, _args: Args) -> Result<Obj> {
        Err(error!("'{}' object is not callable", self.type_name()))
    }

    /// Python prints most objects with their address, which no template can want.
    fn text(&self) -> Result<String> {
        let help = self
            .is_callable()
            .then(|| "add () to call it; to read a key of this name, write ['name']".into());
        Err(error!("a {} cannot be turned into text", self.type_name()).with_help(help))
    }
}

struct Function<F>(F);

impl<F: Fn(&Vm, Args) -> Result<Obj> + 'static> Custom for Function<F> {
    fn type_name(&self) -> &'static str {
        "function"
    }

    fn is_callable(&self) -> bool {
        true
    }

    fn call(&self, vm: &Vm, args: Args) -> Result<Obj> {
        self.0(vm, args)
    }
}

impl Obj {
    pub fn function(run: impl Fn(&Vm, Args) -> Result<Obj> + 'static) -> Obj {
        Obj::custom(Function(run))
    }

    pub fn custom(object: impl Custom) -> Obj {
        Obj::Custom(Rc::new(object))
    }

    pub fn tuple(items: impl Into<Vec<Obj>>) -> Obj {
        Obj::Tuple(Rc::new(Tuple { items: items.into(), fields: &[] }))
    }

    pub fn generator(items: Vec<Obj>) -> Obj {
        Obj::Generator(Rc::new(RefCell::new(items.into_iter().map(Ok))))
    }

    /// Python orders a set by hash, which for small integers is their value and for text is random.
    pub fn set(mut members: Vec<Obj>) -> Result<Obj> {
        if members.iter().all(|member| matches!(member, Obj::Int(_))) {
            members.sort_by_key(|member| member.int().ok());
        }
        Ok(Obj::Set(Dict::from_pairs(members.into_iter().map(|member| (member, Obj::None)))?))
    }

    pub fn downcast<T: Custom>(&self) -> Option<&T> {
        let Obj::Custom(object) = self else { return None };
        (&**object as &dyn Any).downcast_ref()
    }

    pub fn type_name(&self) -> &'static str {
        match self {
            Obj::Absent | Obj::None => "None",
            Obj::Undefined(_) => "Undefined",
            Obj::Bool(_) => "bool",
            Obj::Int(_) | Obj::BigInt(_) => "int",
            Obj::Float(_) => "float",
            Obj::Str(_) | Obj::Markup(_) => "str",
            Obj::Bytes(_) => "bytes",
            Obj::List(_) => "list",
            Obj::Tuple(_) => "tuple",
            Obj::Dict(_) => "dict",
            Obj::Set(_) => "set",
            Obj::View(..) => "dict view",
            Obj::Range(_) => "range",
            Obj::Generator(_) => "generator",
            Obj::Custom(object) => object.type_name(),
        }
    }

    pub fn is_none(&self) -> bool {
        matches!(self, Obj::None | Obj::Absent)
    }

    pub fn is_absent(&self) -> bool {
        matches!(self, Obj::Absent)
    }

    pub fn is_undefined(&self) -> bool {
        matches!(self, Obj::Undefined(_))
    }

    /// Gives an optional argument its default.
    pub fn or(self, default: impl Into<Obj>) -> Obj {
        if self.is_absent() { default.into() } else { self }
    }

    /// The argument, unless it is `None` or was left out.
    pub fn given(&self) -> Option<&Obj> {
        (!self.is_none()).then_some(self)
    }

    pub fn truth(&self) -> Result<bool> {
        Ok(match self {
            Obj::Absent | Obj::None => false,
            Obj::Bool(flag) => *flag,
            Obj::Int(number) => *number != 0,
            Obj::Float(number) => *number != 0.0,
            Obj::Str(text) | Obj::Markup(text) => !text.is_empty(),
            Obj::Dict(dict) => !dict.is_empty(),
            Obj::BigInt(_) | Obj::Generator(_) | Obj::Custom(_) => true,
            _ => self.len()? > 0,
        })
    }

    pub fn len(&self) -> Result<usize> {
        Ok(match self {
            Obj::Undefined(undefined) => undefined.tolerate().map(|()| 0)?,
            Obj::Str(text) | Obj::Markup(text) => Characters::count(text),
            Obj::Bytes(bytes) => bytes.len(),
            Obj::List(items) => items.borrow().len(),
            Obj::Tuple(tuple) => tuple.items.len(),
            Obj::Dict(dict) | Obj::Set(dict) | Obj::View(_, dict) => dict.len(),
            Obj::Range(range) => range.len(),
            _ => return Err(self.mismatch("something with a length")),
        })
    }

    /// The error for a value of the wrong type. For an undefined one, why it is undefined.
    #[cold]
    pub fn mismatch(&self, wanted: &str) -> Error {
        match self {
            Obj::Undefined(undefined) => undefined.error(),
            _ => error!("expected {wanted}, got {}", self.type_name()),
        }
    }

    pub fn as_str(&self) -> Option<&str> {
        match self {
            Obj::Str(text) | Obj::Markup(text) => Some(text),
            _ => None,
        }
    }

    pub fn str(&self) -> Result<&str> {
        self.as_str().ok_or_else(|| self.mismatch("a string"))
    }

    pub fn str_or<'a>(&'a self, default: &'a str) -> Result<&'a str> {
        self.given().map_or(Ok(default), Obj::str)
    }

    /// A string's UTF-8, or bytes as they are.
    pub fn bytes(&self) -> Result<&[u8]> {
        if let Obj::Bytes(bytes) = self { Ok(bytes) } else { self.str().map(str::as_bytes) }
    }

    pub fn int(&self) -> Result<i64> {
        match self {
            Obj::Int(number) => Ok(*number),
            Obj::Bool(flag) => Ok(i64::from(*flag)),
            _ => Err(self.mismatch("an integer of up to 64 bits")),
        }
    }

    pub fn int_or(&self, default: i64) -> Result<i64> {
        self.given().map_or(Ok(default), Obj::int)
    }

    /// An integer as a size, where a negative one means zero.
    pub fn size_or(&self, default: i64) -> Result<usize> {
        Ok(usize::try_from(self.int_or(default)?.max(0)).unwrap_or(usize::MAX))
    }

    pub fn dict(&self) -> Result<&Rc<Dict>> {
        if let Obj::Dict(dict) = self { Ok(dict) } else { Err(self.mismatch("a dict")) }
    }

    pub fn list(&self) -> Result<&RefCell<Vec<Obj>>> {
        if let Obj::List(items) = self { Ok(items) } else { Err(self.mismatch("a list")) }
    }

    /// `text` as the same kind of string as this one.
    pub fn same_kind(&self, text: impl Into<Rc<str>>) -> Obj {
        if matches!(self, Obj::Markup(_)) {
            Obj::Markup(text.into())
        } else {
            Obj::Str(text.into())
        }
    }

    /// Where a shared object lives, which is what Python's `is` compares.
    pub fn identity(&self) -> Option<usize> {
        Some(match self {
            Obj::List(items) => Rc::as_ptr(items).addr(),
            Obj::Tuple(tuple) => Rc::as_ptr(tuple).addr(),
            Obj::Dict(dict) | Obj::Set(dict) => Rc::as_ptr(dict).addr(),
            Obj::Generator(items) => Rc::as_ptr(items).addr(),
            Obj::Custom(object) => Rc::as_ptr(object).addr(),
            _ => return None,
        })
    }
}
