//! The functions that add, change and remove a user.

use hostctl_lowstate::{Result, Returned};

use crate::arguments::Commas;
use crate::context::Context;
use crate::signature::Bound;
use crate::state::{State, apply_now};

/// Carries out the state `S`, if whether the user exists is as `expected`. Says whether it was.
pub fn change<S: State>(context: &Context, arguments: Bound, expected: bool) -> Result<Returned> {
    if context.accounts().named("passwd", arguments.text("name")?)?.is_some() != expected {
        return Ok(false.into());
    }
    let mut given = arguments.renamed(&[("remove", "purge"), ("persist", "persist_home")]);
    if given.contains("groups") {
        given.insert("groups", arguments.get::<Commas<String>>("groups")?.0);
    }
    given.extend([("allow_uid_change", true), ("allow_gid_change", true)]);
    given.insert("remove_groups", !given.flag("append"));
    given.or_insert("createhome", false);
    apply_now::<S>(context, given).map(|_| true.into())
}
