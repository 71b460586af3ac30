//! The `user` and `group` arguments of states that make files.

use hostctl_lowstate::Result;
use hostctl_system::files::{Access, Mode};

use crate::arguments::arguments;
use crate::context::Context;

arguments! {
    /// The `user` and `group` that a state gives its files.
    #[derive(Clone, Default)]
    pub struct Ownership { user | owner: Option<String>, group: Option<String> }
}

impl Ownership {
    /// Fails if the user or the group does not exist.
    pub fn require(&self, context: &Context) -> Result {
        self.with(None).resolve(context.files()).map(drop)
    }

    /// This owner and group, with `mode`. An empty name counts as left out.
    pub fn with(&self, mode: Option<Mode>) -> Access {
        let given = |name: &Option<String>| name.clone().filter(|name| !name.is_empty());
        Access { user: given(&self.user), group: given(&self.group), mode }
    }
}
