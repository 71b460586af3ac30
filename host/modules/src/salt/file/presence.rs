//! `file.absent`, `file.exists`, `file.missing` and `file.touch`.

use std::os::unix::fs::MetadataExt;
use std::path::PathBuf;

use hostctl_lowstate::{Result, fail};
use hostctl_system::files::{Links, Place};
use hostctl_value::map;

use super::write::Write;
use crate::arguments::arguments;
use crate::context::Context;
use crate::plan::Plan;
use crate::state::State;

arguments! {
    /// The state `file.absent`.
    pub struct Absent { name: PathBuf }
}

impl State for Absent {
    fn validate(&self, _: &Context) -> Result {
        if self.name.file_name().is_none() {
            fail!("it does not remove / or a path that ends in '..'");
        }
        Ok(())
    }

    fn check<'a>(&'a self, context: &'a Context) -> Result<Plan<'a>> {
        let name = self.name.display();
        let Some(place) = context.files().existing(&self.name, Links::Keep)? else {
            return Plan::unchanged(format_args!("{name} is absent"));
        };
        Plan::change(&name, "removed", map! { "removed" => name.to_string() }, move |_| {
            place.remove()
        })
    }
}

arguments! {
    /// The state `file.exists`.
    pub struct Exists { name: PathBuf }
}

impl State for Exists {
    fn check<'a>(&'a self, context: &'a Context) -> Result<Plan<'a>> {
        if !context.files().exists(&self.name) {
            fail!("{} does not exist", self.name.display());
        }
        Plan::unchanged(format_args!("{} exists", self.name.display()))
    }
}

arguments! {
    /// The state `file.missing`.
    pub struct Missing { name: PathBuf }
}

impl State for Missing {
    fn check<'a>(&'a self, context: &'a Context) -> Result<Plan<'a>> {
        if context.files().exists(&self.name) {
            fail!("{} exists", self.name.display());
        }
        Plan::unchanged(format_args!("{} is missing", self.name.display()))
    }
}

arguments! {
    /// The state `file.touch`.
    pub struct Touch { name: PathBuf, atime: Option<i64>, mtime: Option<i64>, makedirs: bool }
}

impl State for Touch {
    fn check<'a>(&'a self, context: &'a Context) -> Result<Plan<'a>> {
        let name = self.name.display();
        let old = context.files().existing(&self.name, Links::Follow)?;
        let times = old
            .as_ref()
            .and_then(Place::metadata)
            .map(|old| (Some(old.atime()), Some(old.mtime())));
        if times == Some((self.atime, self.mtime)) {
            return Plan::unchanged(format_args!("{name} has these times"));
        }
        let (key, done) = if old.is_some() { ("touched", "touched") } else { ("new", "created") };
        Plan::change(&name, done, map! { key => name.to_string() }, move |_| {
            if old.is_none() {
                Write { makedirs: self.makedirs, ..Write::new(&self.name, None) }.now(context)?;
            }
            context
                .files()
                .with_parents(&self.name, Links::Follow, None)?
                .set_times(self.atime, self.mtime)
        })
    }
}
