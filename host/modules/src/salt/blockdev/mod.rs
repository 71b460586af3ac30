//! The `blockdev` states.

use std::os::unix::fs::FileTypeExt;
use std::path::PathBuf;

use hostctl_lowstate::{Result, fail};
use hostctl_system::files::Links;
use hostctl_value::{Map, Value};

use super::disk::Format;
use crate::arguments::{arguments, take};
use crate::context::Context;
use crate::module::Module;
use crate::plan::{Plan, old_and_new};
use crate::state::{State, state};

pub const MODULE: Module = Module {
    states: &[state::<Formatted>("blockdev.formatted"), state::<Tuned>("blockdev.tuned")],
    ..Module::EMPTY
};

/// The exit status of `blkid` for a device that has no file system.
const NOTHING_FOUND: i32 = 2;

arguments! {
    /// The state `blockdev.formatted`.
    pub struct Formatted { name: PathBuf } with { format: Format }
}

impl State for Formatted {
    fn check<'a>(&'a self, context: &'a Context) -> Result<Plan<'a>> {
        let (name, wanted) = (self.name.display(), &self.format.fs_type);
        if !context.files().exists(&self.name) {
            fail!("there is no {name}");
        }
        let found =
            context.program("blkid").args(["-o", "value", "-s", "TYPE"]).arg(&self.name).run()?;
        // A device that cannot be read must not pass for an empty one.
        if ![0, NOTHING_FOUND].contains(&found.status) {
            fail!("blkid cannot tell what is on {name}: {}", found.stderr.trim());
        }
        if found.stdout.trim() == &**wanted {
            return Plan::unchanged(format_args!("{name} has {wanted}"));
        }
        context.require_program(&format!("mkfs.{wanted}"))?;
        let changes = old_and_new(found.stdout.trim(), &**wanted);
        Plan::change(name, &format!("formatted with {wanted}"), changes, |_| {
            self.format.apply(context, &self.name.to_string_lossy())
        })
    }
}

/// Each argument of `blockdev.tuned`, with the flags of `blockdev` that read and set it.
const SETTINGS: [(&str, &str, &str); 4] = [
    ("read-ahead", "--getra", "--setra"),
    ("filesystem-read-ahead", "--getfra", "--setfra"),
    ("read-only", "--getro", "--setro"),
    ("read-write", "--getro", "--setrw"),
];

arguments! {
    /// The state `blockdev.tuned`.
    pub struct Tuned { name: PathBuf }
}

impl State for Tuned {
    fn takes(&self, argument: &str) -> bool {
        SETTINGS.iter().any(|(name, ..)| *name == argument)
    }

    fn check<'a>(&'a self, context: &'a Context) -> Result<Plan<'a>> {
        let file = context.files().metadata(&self.name, Links::Follow);
        if !file.is_ok_and(|file| file.file_type().is_block_device()) {
            fail!("{} is not a block device", self.name.display());
        }
        let (mut changes, mut flags) = (Map::new(), Vec::new());
        for (key, get, set) in SETTINGS.into_iter().filter(|(key, ..)| context.extra.contains(key))
        {
            let shown = context.program("blockdev").arg(get).arg(&self.name).output()?;
            let (old, new): (Value, Value) = if get == "--getro" {
                if !take::<bool>(&context.extra, &[key], None)? {
                    fail!("'{key}' can only be true");
                }
                (((shown.trim() == "1") == (key == "read-only")).into(), true.into())
            } else {
                (shown.trim().into(), take::<u32>(&context.extra, &[key], None)?.to_string().into())
            };
            if old != new {
                flags.extend([set].into_iter().chain(new.as_str()).map(String::from));
                changes.insert(key, format!("Changed from {old} to {new}"));
            }
        }
        if changes.is_empty() {
            return Plan::unchanged(format_args!("{} is as wanted", self.name.display()));
        }
        Plan::change(self.name.display(), "tuned", changes, |_| {
            context.program("blockdev").args(flags).arg(&self.name).finish()
        })
    }
}
