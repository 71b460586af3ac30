//! Functions written in Rust: their registries, and how they take their arguments.

use hostctl_data::bind::{self, BindError, Parameter};

use crate::error::{Error, Result, error, fail};
use crate::eval::Vm;
use crate::object::Obj;
use crate::syntax::tree::Name;
use crate::{filters, globals, predicates, salt};

/// A filter, test or method gets its subject as the first argument.
pub type Native = fn(&Vm, Args) -> Result<Obj>;
pub type Registry = &'static [(&'static str, Native)];

#[derive(Clone, Copy)]
pub struct Builtin {
    pub name: &'static str,
    run: Native,
}

impl Builtin {
    pub fn find(registries: &[Registry], name: &str) -> Option<Builtin> {
        let mut entries = registries.iter().flat_map(|registry| registry.iter());
        entries.find(|(known, _)| *known == name).map(|&(name, run)| Builtin { name, run })
    }

    pub fn call(self, vm: &Vm, args: Args) -> Result<Obj> {
        (self.run)(vm, Args { callee: self.name, ..args })
    }

    pub fn call_on(self, vm: &Vm, subject: Obj, mut args: Args) -> Result<Obj> {
        args.positional.insert(0, subject);
        self.call(vm, args)
    }
}

impl From<Builtin> for Obj {
    fn from(builtin: Builtin) -> Obj {
        Obj::function(move |vm, args| builtin.call(vm, args))
    }
}

/// A kind of name that templates can use.
#[derive(Clone, Copy, Debug, serde::Serialize, serde::Deserialize)]
pub enum Family {
    Filter,
    Test,
    Global,
    SaltFunction,
}

impl Family {
    fn registries(self) -> &'static [Registry] {
        match self {
            Family::Filter => filters::ALL,
            Family::Test => &[predicates::TESTS],
            Family::Global => &[globals::GLOBALS],
            Family::SaltFunction => salt::ALL,
        }
    }

    pub fn names(self) -> impl Iterator<Item = &'static str> {
        self.registries().iter().flat_map(|registry| registry.iter().map(|(name, _)| *name))
    }

    pub(crate) fn find(self, name: &str) -> Option<Builtin> {
        Builtin::find(self.registries(), name)
    }

    pub(crate) fn get(self, name: &str) -> Result<Builtin> {
        self.find(name).ok_or_else(|| self.unknown(name))
    }

    pub(crate) fn unknown(self, name: &str) -> Error {
        let family = format!("{self:?}").to_lowercase();
        error!("there is no {family} named '{name}'")
            .with_help(hostctl_data::suggestion(name, self.names()))
    }
}

#[derive(Clone, Default)]
pub struct Args {
    pub callee: &'static str,
    pub positional: Vec<Obj>,
    pub keywords: Vec<(Name, Obj)>,
}

impl Args {
    pub fn of(positional: impl Into<Vec<Obj>>) -> Args {
        Args { positional: positional.into(), ..Args::default() }
    }

    /// Matches the arguments to parameters. One whose name ends in `?` is [`Obj::Absent`] if left
    /// out.
    pub fn bind<const N: usize>(mut self, parameters: [&str; N]) -> Result<[Obj; N]> {
        let bound = self.take(parameters)?;
        if let Some((name, _)) = self.keywords.first() {
            let help = hostctl_data::suggestion(
                name,
                parameters.map(|parameter| parameter.trim_end_matches('?')),
            );
            return Err(error!("{}() has no argument named '{name}'", self.callee).with_help(help));
        }
        if !self.positional.is_empty() {
            fail!("{}() was given too many arguments", self.callee);
        }
        Ok(bound)
    }

    /// Like [`Args::bind`], but leaves any other arguments here.
    pub fn take<const N: usize>(&mut self, parameters: [&str; N]) -> Result<[Obj; N]> {
        let mut bound = [const { Obj::Absent }; N];
        let wanted = parameters.into_iter().map(|parameter| {
            let name = parameter.strip_suffix('?');
            Parameter { name: name.unwrap_or(parameter), is_required: name.is_none() }
        });
        match bind::take(wanted, &mut self.positional, &mut self.keywords, |index, value| {
            bound[index] = value
        }) {
            Ok(()) => Ok(bound),
            Err(BindError::Missing(name)) => fail!("{}() needs the argument '{name}'", self.callee),
            Err(BindError::GivenTwice(name)) => {
                fail!("{}() was given the argument '{name}' twice", self.callee)
            }
        }
    }

    /// Takes an argument that can only be given by name.
    pub fn keyword(&mut self, name: &str) -> Obj {
        let position = self.keywords.iter().position(|(given, _)| **given == *name);
        position.map_or(Obj::Absent, |position| self.keywords.remove(position).1)
    }

    pub fn one(self) -> Result<Obj> {
        self.bind(["value"]).map(|[value]| value)
    }

    /// All positional arguments, once every keyword has been taken.
    pub fn rest(mut self) -> Result<Vec<Obj>> {
        let positional = std::mem::take(&mut self.positional);
        self.bind([]).map(|[]| positional)
    }
}
