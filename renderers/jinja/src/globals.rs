//! Functions that every template can call by name.

use std::cell::Cell;
use std::rc::Rc;

use crate::builtin::{Args, Registry};
use crate::error::{Error, Result, error, fail};
use crate::eval::{Scope, Vm};
use crate::object::{Custom, Dict, Obj, Range};
use crate::python::dict_methods::fill;
use crate::{filters, salt};

/// The limit of Jinja's sandbox, which Salt uses.
const MAX_RANGE: usize = 100_000;

pub const GLOBALS: Registry = &[
    ("cycler", cycler),
    ("dict", |_, args| Ok(fill(Dict::new(false), args)?.into())),
    ("ifelse", salt::targeting::ifelse),
    ("joiner", joiner),
    ("lipsum", filters::random::lipsum),
    ("namespace", |_, args| Ok(Obj::custom(Namespace(fill(Dict::new(false), args)?)))),
    ("odict", |_, args| Ok(fill(Dict::new(true), args)?.into())),
    ("raise", |_, args| Err(Error::new(&*args.bind(["msg"])?[0].text()?))),
    ("range", range),
];

fn range(_: &Vm, args: Args) -> Result<Obj> {
    let range = match args.rest()?.iter().map(Obj::int).collect::<Result<Vec<_>>>()?[..] {
        [stop] => Range { start: 0, stop, step: 1 },
        [start, stop] => Range { start, stop, step: 1 },
        [start, stop, step] if step != 0 => Range { start, stop, step },
        _ => fail!("range() takes one to three integers, and its step cannot be zero"),
    };
    if range.len() > MAX_RANGE {
        fail!("range() can hold at most {MAX_RANGE} numbers, as in Salt");
    }
    Ok(Obj::Range(Rc::new(range)))
}

fn joiner(_: &Vm, args: Args) -> Result<Obj> {
    let [separator] = args.bind(["sep?"])?;
    let (separator, used) = (separator.or(", "), Cell::new(false));
    Ok(Obj::function(move |_, args| {
        args.bind([]).map(|[]| if used.replace(true) { separator.clone() } else { "".into() })
    }))
}

pub struct Namespace(pub Rc<Dict>);

impl Custom for Namespace {
    fn type_name(&self) -> &'static str {
        "namespace"
    }

    fn attribute(self: Rc<Self>, _vm: &Vm, name: &str) -> Result<Option<Obj>> {
        Ok(self.0.get_text(name).filter(|_| !name.starts_with('_')))
    }

    fn text(&self) -> Result<String> {
        Ok(format!("<Namespace {}>", Obj::from(self.0.clone()).repr()?))
    }
}

struct Cycler {
    items: Vec<Obj>,
    position: Cell<usize>,
}

fn cycler(_: &Vm, args: Args) -> Result<Obj> {
    let items = Some(args.rest()?)
        .filter(|items| !items.is_empty())
        .ok_or_else(|| error!("cycler() needs an item"))?;
    Ok(Obj::custom(Cycler { items, position: Cell::new(0) }))
}

impl Custom for Cycler {
    fn type_name(&self) -> &'static str {
        "cycler"
    }

    fn attribute(self: Rc<Self>, _vm: &Vm, name: &str) -> Result<Option<Obj>> {
        let position = self.position.get();
        Ok(Some(match name {
            "current" => self.items[position].clone(),
            "items" => Obj::tuple(self.items.clone()),
            "pos" => position.into(),
            "next" => Obj::function(move |_, _| {
                Ok(self.items[self.position.replace((self.position.get() + 1) % self.items.len())]
                    .clone())
            }),
            "reset" => Obj::function(move |_, _| {
                self.position.set(0);
                Ok(Obj::None)
            }),
            _ => return Ok(None),
        }))
    }
}

/// Salt's debugging aid: every variable in sight that holds data.
pub fn show_full_context(scope: Rc<Scope>) -> Obj {
    Obj::function(move |_, _| {
        let data = |name: Rc<str>| {
            scope
                .get(&name)
                .filter(|value| !matches!(value, Obj::Custom(_)))
                .map(|value| (name, value))
        };
        Ok(Dict::from_names(scope.names().into_iter().filter_map(data)).into())
    })
}
