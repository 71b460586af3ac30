//! The `sysctl` module.

use std::path::PathBuf;

use hostctl_lowstate::{PathContext, Result, fail};
use hostctl_value::map;

use super::file::edit::terminated;
use super::file::write::Write;
use crate::arguments::{Arguments, Line, Word, arguments};
use crate::context::Context;
use crate::function::{command, probe};
use crate::module::Module;
use crate::plan::Plan;
use crate::signature::Bound;
use crate::state::{State, apply_now, state};

pub const MODULE: Module = Module {
    functions: &[
        command("sysctl.assign", "name, value", |context, arguments| {
            let wanted = parameter(context, &arguments)?;
            context
                .files()
                .write_in_place(&wanted.live_path(), &wanted.value)
                .or_cannot("set", wanted.live_path())?;
            Ok(map! { &*wanted.name => &*wanted.value }.into())
        }),
        probe("sysctl.get", "name", |context, mut arguments| {
            arguments.named.insert("value", "");
            let path = parameter(context, &arguments)?.live_path();
            Ok(String::from_utf8_lossy(&context.files().read(&path).or_cannot("read", &path)?)
                .trim_end()
                .into())
        }),
        command("sysctl.persist", "name, value, config=None", |context, arguments| {
            Ok(if apply_now::<Present>(context, arguments.named)?.is_empty() {
                "Already set"
            } else {
                "Updated"
            }
            .into())
        }),
    ],
    states: &[state::<Present>("sysctl.present")],
    ..Module::EMPTY
};

arguments! {
    /// The state `sysctl.present`.
    pub struct Present { name: Word, value: Line, config: Option<PathBuf> }
}

impl Present {
    /// The parameter's file in `/proc/sys`. If the name's first separator is a dot, a slash stands
    /// for a dot, as in an interface's name.
    fn live_path(&self) -> PathBuf {
        let is_dotted = self.name.chars().find(|next| matches!(next, '.' | '/')) == Some('.');
        let path = if is_dotted {
            self.name.split('.').map(|part| part.replace('/', ".")).collect::<Vec<_>>().join("/")
        } else {
            self.name.to_string()
        };
        format!("/proc/sys/{path}").into()
    }

    fn is_value(&self, text: &str) -> bool {
        text.split_whitespace().eq(self.value.split_whitespace())
    }

    fn configured(&self, old: &str) -> String {
        let own = format!("{} = {}\n", self.name, self.value);
        let value_in = |line: &'_ str| {
            line.split_once('=')
                .filter(|(name, _)| name.trim() == &*self.name)
                .map(|(_, value)| self.is_value(value))
        };
        if old.lines().all(|line| value_in(line).is_none()) {
            return terminated(old) + &own;
        }
        old.split_inclusive('\n')
            .map(|line| if value_in(line) == Some(false) { &own } else { line })
            .collect()
    }
}

impl State for Present {
    fn validate(&self, _: &Context) -> Result {
        if self.live_path().components().any(|part| part == std::path::Component::ParentDir) {
            fail!("'name' must be the name of a kernel parameter");
        }
        Ok(())
    }

    fn check<'a>(&'a self, context: &'a Context) -> Result<Plan<'a>> {
        // systemd reads only the folder. Sharing Salt's file keeps a setting from being doubled.
        let usual = if context.files().is_dir("/run/systemd/system") {
            "/etc/sysctl.d/99-salt.conf"
        } else {
            "/etc/sysctl.conf"
        };
        let (config, live) = (self.config.clone().unwrap_or(usual.into()), self.live_path());
        let old = context.files().read_text(&config)?.unwrap_or_default();
        let new = self.configured(&old);
        let is_live = context
            .files()
            .read(&live)
            .is_ok_and(|value| self.is_value(&String::from_utf8_lossy(&value)));
        if is_live && new == old {
            return Plan::unchanged(format_args!("{} is {}", self.name, self.value));
        }
        Plan::change(
            &self.name,
            &format!("set to {}", self.value),
            map! { &*self.name => &*self.value },
            move |_| {
                // A value that the kernel refuses is not stored.
                if !is_live {
                    context.files().write_in_place(&live, &self.value).or_cannot("set", &live)?;
                }
                Write { makedirs: true, ..Write::text(config, new) }.now(context)
            },
        )
    }
}

fn parameter(context: &Context, arguments: &Bound) -> Result<Present> {
    let parameter = Present::read(&arguments.named)?;
    parameter.validate(context).map(|()| parameter)
}
