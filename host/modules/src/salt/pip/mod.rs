//! The `pip` module, with the states `pip.removed` and `pip.uptodate`.

pub mod install;
pub mod program;

use hostctl_lowstate::{Result, Returned};
use hostctl_value::{Map, Value, map};
use install::Installed;
use program::{Pip, normal};

use crate::arguments::{Arguments, Commas, Word, arguments};
use crate::ask::Ask;
use crate::context::Context;
use crate::function::command;
use crate::module::Module;
use crate::plan::{Plan, old_and_new};
use crate::signature::Bound;
use crate::state::{State, state};

pub const MODULE: Module = Module {
    functions: &[
        command("pip.freeze", "bin_env=None, user=None, cwd=None, *, env_vars=None", |context, arguments| {
            Ok(Pip::read(&arguments.named)?.freeze(context)?.into())
        }),
        command(
            "pip.install",
            "pkgs=None, requirements=None, bin_env=None, *, user=None, cwd=None, env_vars=None, upgrade=False, \
             force_reinstall=False, ignore_installed=False, no_deps=False, no_index=False, no_cache_dir=False, \
             pre_releases=False, index_url=None, extra_index_url=None, find_links=None, trusted_host=None, \
             proxy=None, cert=None, timeout=None, editable=None, extra_args=None",
            install,
        )
        .asking(&[Ask::FilesInCall]),
        command("pip.list", "prefix=None, bin_env=None, user=None, cwd=None, env_vars=None", list),
        command("pip.list_upgrades", "bin_env=None, user=None, cwd=None", |context, arguments| {
            let outdated = Pip::read(&arguments.named)?.list(context, true)?;
            let newer = |each: &Value| format!("{} [{}]", field(each, "latest_version"), field(each, "latest_filetype"));
            Ok(Map::from_iter(outdated.iter().map(|each| (field(each, "name"), newer(each)))).into())
        }),
        command("pip.uninstall", "pkgs, *, bin_env=None, user=None, cwd=None", |context, arguments| {
            let (pip, names) = (Pip::read(&arguments.named)?, arguments.get::<Commas<Word>>("pkgs")?.0);
            Ok(pip.command(context, "uninstall").arg("-y").args(names.iter().map(|name| &**name)).report()?.into())
        }),
    ],
    states: &[
        state::<Installed>("pip.installed").concurrent().asking(&[Ask::Files(&["requirements"])]).named_by_url(),
        state::<Removed>("pip.removed").concurrent(),
        state::<UpToDate>("pip.uptodate").concurrent(),
    ],
    ..Module::EMPTY
};

fn field(package: &Value, name: &str) -> String {
    package.get(name).map(Value::to_string).unwrap_or_default()
}

fn install(context: &Context, arguments: Bound) -> Result<Returned> {
    let mut given = arguments.renamed(&[]);
    given.extend(map! { "name" => "", "pkgs" => arguments.get::<Commas<String>>("pkgs")?.0 });
    let state = Installed::read(&given)?;
    state.validate(context)?;
    Ok(state.install(context, |pip| pip.report())?.into())
}

fn list(context: &Context, arguments: Bound) -> Result<Returned> {
    let (all, prefix) =
        (Pip::read(&arguments.named)?.list(context, false)?, arguments["prefix"].as_str());
    let versions = all.iter().map(|each| (field(each, "name"), field(each, "version")));
    let is_wanted = |name: &str| normal(name).starts_with(&normal(prefix.unwrap_or_default()));
    Ok(versions.filter(|(name, _)| is_wanted(name)).collect::<Map>().into())
}

arguments! {
    /// The state `pip.removed`.
    pub struct Removed { name: Word } with { pip: Pip }
    ignoring "log proxy timeout use_vt"
}

impl State for Removed {
    fn check<'a>(&'a self, context: &'a Context) -> Result<Plan<'a>> {
        if !self.pip.installed(context)?.contains_key(&normal(&self.name)) {
            return Plan::unchanged(format_args!("{} is not installed", self.name));
        }
        Plan::change(&self.name, "removed", map! { &*self.name => "Removed" }, |_| {
            self.pip.command(context, "uninstall").args(["-y", &self.name]).finish()
        })
    }
}

arguments! {
    /// The state `pip.uptodate`.
    pub struct UpToDate {} with { pip: Pip }
    ignoring "use_vt"
}

impl State for UpToDate {
    fn check<'a>(&'a self, context: &'a Context) -> Result<Plan<'a>> {
        let outdated = self.pip.list(context, true)?;
        if outdated.is_empty() {
            return Plan::unchanged("There is nothing to upgrade");
        }
        let change = |each: &Value| {
            (
                field(each, "name"),
                old_and_new(field(each, "version"), field(each, "latest_version")),
            )
        };
        Plan::change(
            "The environment",
            "upgraded",
            outdated.iter().map(change).collect(),
            move |_| {
                let names = outdated.iter().map(|each| field(each, "name"));
                self.pip.command(context, "install").args(["--upgrade", "--"]).args(names).finish()
            },
        )
    }
}
