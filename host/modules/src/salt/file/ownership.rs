//! The `user` and `group` arguments of states that make files.

use hostctl_lowstate::Result;
use hostctl_system::files::{Access, Mode};
use hostctl_value::Value;

use crate::arguments::{Argument, Phrase, arguments};
use crate::context::Context;

/// The name or number of a user or a group. `false` and `''` leave it out, while zero is root.
#[derive(Clone)]
pub struct Name(String);

impl Argument for Name {
    const WANTED: &str = "a name or a number";

    fn is_blank(value: &Value) -> bool {
        !value.is_truthy() && !matches!(value, Value::Int(_))
    }

    fn read(value: &Value) -> Option<Name> {
        Phrase::read(value).map(|name| Name(name.0))
    }
}

arguments! {
    /// The `user` and `group` that a state gives its files.
    #[derive(Clone, Default)]
    pub struct Ownership { user | owner: Option<Name>, group: Option<Name> }
}

impl Ownership {
    /// Fails if the user or the group does not exist.
    pub fn require(&self, context: &Context) -> Result {
        self.with(None).resolve(context.files()).map(drop)
    }

    /// This owner and group, with `mode`.
    pub fn with(&self, mode: Option<Mode>) -> Access {
        let given = |name: &Option<Name>| name.as_ref().map(|name| name.0.clone());
        Access { user: given(&self.user), group: given(&self.group), mode }
    }
}
