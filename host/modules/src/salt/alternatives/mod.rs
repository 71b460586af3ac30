//! The `alternatives` module, with either Debian's or Red Hat's `update-alternatives`.

use std::path::{Path, PathBuf};

use hostctl_lowstate::{Result, Returned};
use hostctl_system::processes::Program;
use hostctl_value::map;

use crate::arguments::{Word, arguments};
use crate::context::Context;
use crate::function::probe;

use crate::module::Module;
use crate::plan::Plan;
use crate::signature::Bound;
use crate::state::{State, state};

pub const MODULE: Module = Module {
    functions: &[
        probe("alternatives.check_installed", "name, path", |context, arguments| {
            let path = arguments["path"].clone();
            Ok((show_current(context, arguments)?.value == path).into())
        }),
        probe("alternatives.display", "name", |context, arguments| {
            Ok(display(context, &arguments.get::<Word>("name")?)?.trim_end().into())
        }),
        probe("alternatives.show_current", "name", show_current),
    ],
    states: &[
        state::<Auto>("alternatives.auto"),
        state::<Install>("alternatives.install"),
        state::<Remove>("alternatives.remove"),
        state::<Set>("alternatives.set"),
    ],
    ..Module::EMPTY
};

fn tool<'a>(context: &'a Context, action: &str) -> Program<'a> {
    context.program("update-alternatives").arg(action)
}

/// The output of `update-alternatives --display`, which is empty for a name with no alternatives.
fn display(context: &Context, name: &str) -> Result<String> {
    Ok(tool(context, "--display").arg(name).run()?.stdout)
}

/// The priority of `path`, read from a line such as `/usr/bin/vim - priority 30`.
fn priority(display: &str, path: &Path) -> Option<i64> {
    let start = format!("{} - ", path.display());
    display.lines().find_map(|line| line.strip_prefix(&start)?.rsplit(' ').next()?.parse().ok())
}

fn plan<'a>(name: &str, is_settled: bool, done: &str, program: Program<'a>) -> Result<Plan<'a>> {
    if is_settled {
        return Plan::unchanged(format_args!("The alternative for {name} is {done}"));
    }
    Plan::change(format_args!("The alternative for {name}"), done, map! { name => done }, |_| {
        program.finish()
    })
}

arguments! {
    /// The state `alternatives.install`.
    pub struct Install { name: Word, link: PathBuf, path: PathBuf, priority: i64 }
}

impl State for Install {
    fn check<'a>(&'a self, context: &'a Context) -> Result<Plan<'a>> {
        let is_linked = context
            .files()
            .read_link(&self.link)
            .is_ok_and(|target| target == Path::new("/etc/alternatives").join(&*self.name));
        let is_settled = is_linked
            && priority(&display(context, &self.name)?, &self.path) == Some(self.priority);
        let program = tool(context, "--install")
            .arg(&self.link)
            .arg(&*self.name)
            .arg(&self.path)
            .arg(self.priority.to_string());
        plan(&self.name, is_settled, "installed", program)
    }
}

arguments! {
    /// The state `alternatives.remove`.
    pub struct Remove { name: Word, path: PathBuf }
}

impl State for Remove {
    fn check<'a>(&'a self, context: &'a Context) -> Result<Plan<'a>> {
        let is_gone = priority(&display(context, &self.name)?, &self.path).is_none();
        plan(
            &self.name,
            is_gone,
            "removed",
            tool(context, "--remove").arg(&*self.name).arg(&self.path),
        )
    }
}

arguments! {
    /// The state `alternatives.set`.
    pub struct Set { name: Word, path: PathBuf }
}

impl State for Set {
    fn check<'a>(&'a self, context: &'a Context) -> Result<Plan<'a>> {
        let is_current = context
            .files()
            .read_link(Path::new("/etc/alternatives").join(&*self.name))
            .is_ok_and(|target| target == self.path);
        let done = format!("set to {}", self.path.display());
        plan(&self.name, is_current, &done, tool(context, "--set").arg(&*self.name).arg(&self.path))
    }
}

arguments! {
    /// The state `alternatives.auto`.
    pub struct Auto { name: Word }
}

impl State for Auto {
    fn check<'a>(&'a self, context: &'a Context) -> Result<Plan<'a>> {
        let shown = display(context, &self.name)?;
        let is_auto = shown
            .lines()
            .next()
            .is_some_and(|line| line.ends_with("auto mode") || line.ends_with("is auto."));
        plan(&self.name, is_auto, "chosen by priority", tool(context, "--auto").arg(&*self.name))
    }
}

fn show_current(context: &Context, arguments: Bound) -> Result<Returned> {
    let target =
        context.files().read_link(format!("/etc/alternatives/{}", arguments.text("name")?));
    Ok(target.map_or(false.into(), |target| target.to_string_lossy().as_ref().into()))
}
