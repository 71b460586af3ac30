//! The `virtualenv` module.

use std::path::PathBuf;

use hostctl_lowstate::{Outcome, Result, Returned, fail};
use hostctl_system::files::Links;
use hostctl_value::{Map, Value, map};

use super::pip::install::Installed;
use crate::arguments::{Arguments, Commas, Filled, arguments};
use crate::ask::Ask;
use crate::context::Context;
use crate::function::command;
use crate::module::Module;
use crate::plan::{Plan, old_and_new};
use crate::signature::Bound;
use crate::state::{State, state};

pub const MODULE: Module = Module {
    functions: &[command(
        "virtualenv.create",
        "path, venv_bin=None, system_site_packages=False, distribute=False, clear=False, python=None, \
         extra_search_dir=None, never_download=None, prompt=None, *, user=None",
        create,
    )
    .reading(&[PROGRAM])],
    states: &[
        state::<Managed>("virtualenv.manage").concurrent().asking(ASKS),
        state::<Managed>("virtualenv.managed").concurrent().asking(ASKS),
    ],
    ..Module::EMPTY
};

const PROGRAM: Ask = Ask::Settings(&["venv_bin"]);
const ASKS: &[Ask] = &[PROGRAM, Ask::Files(&["requirements"])];

/// The state's arguments that go to pip, each with the name that `pip.installed` has for it.
const FOR_PIP: [(&str, &str); 16] = [
    ("cwd", "cwd"),
    ("env_vars", "env_vars"),
    ("extra_index_url", "extra_index_url"),
    ("index_url", "index_url"),
    ("name", "bin_env"),
    ("no_binary", "no_binary"),
    ("no_deps", "no_deps"),
    ("pip_cache_dir", "cache_dir"),
    ("pip_exists_action", "exists_action"),
    ("pip_ignore_installed", "ignore_installed"),
    ("pip_no_cache_dir", "no_cache_dir"),
    ("pip_upgrade", "upgrade"),
    ("pre_releases", "pre_releases"),
    ("proxy", "proxy"),
    ("requirements", "requirements"),
    ("user", "user"),
];

arguments! {
    /// The arguments that say how an environment is made.
    pub struct Environment {
        name | path: PathBuf,
        venv_bin: Option<Filled>,
        python: Option<Filled>,
        system_site_packages: bool,
        clear: bool,
        extra_search_dir: Commas<Filled>,
        never_download: Option<bool>,
        prompt: Option<Filled>,
        user: Option<Filled>,
    }
    ignoring "distribute use_vt"
}

impl Environment {
    /// Makes the environment, and gives what `cmd.run_all` does.
    fn create(&self, context: &Context) -> Result<Map> {
        let configured = context.setting("venv_bin")?.map(|name| name.to_string());
        let found = ["virtualenv3", "virtualenv"]
            .into_iter()
            .find(|name| context.processes().has_program(name));
        let tool = self.venv_bin.as_deref().or(configured.as_deref()).or(found).unwrap_or("venv");
        let is_python = ["python", "pypy"]
            .iter()
            .any(|start| tool.rsplit('/').next().unwrap_or(tool).starts_with(start));
        let python = self.python.as_deref();
        let program = if tool == "venv" || is_python {
            if !self.extra_search_dir.0.is_empty()
                || self.never_download.is_some()
                || (is_python && python.is_some())
            {
                fail!(
                    "with venv, there is no 'extra_search_dir', 'never_download' or second Python"
                );
            }
            context
                .program(if is_python { tool } else { python.unwrap_or("python3") })
                .args(["-m", "venv"])
        } else {
            let download = self
                .never_download
                .map(|never| if never { "--never-download" } else { "--download" });
            let folders = self
                .extra_search_dir
                .0
                .iter()
                .map(|folder| format!("--extra-search-dir={}", &**folder));
            context.program(tool).option("--python", python).args(folders).args(download)
        };
        let was_there = context.files().exists(&self.name);
        let report = program
            .run_by(self.user.as_deref())
            .option("--prompt", self.prompt.as_deref())
            .flag("--clear", self.clear)
            .flag("--system-site-packages", self.system_site_packages)
            .arg(&self.name)
            .report()?;
        // Half an environment would pass for a whole one in the next run.
        if report.flag("retcode") && !was_there {
            context
                .files()
                .existing(&self.name, Links::Keep)?
                .map_or(Ok(()), |half| half.remove())?;
        }
        Ok(report)
    }

    fn version(&self, context: &Context) -> Result<String> {
        let python = context.program(self.name.join("bin/python")).run_by(self.user.as_deref());
        let said = python.arg("-V").run()?;
        Ok((said.stdout + &said.stderr).trim().into())
    }
}

fn create(context: &Context, arguments: Bound) -> Result<Returned> {
    Ok(Environment::read(&arguments.named)?.create(context)?.into())
}

arguments! {
    /// The state `virtualenv.managed`. Its other arguments are in [`FOR_PIP`].
    pub struct Managed { requirements: Option<Filled>, pip_pkgs: Commas<Filled> }
    with { environment: Environment }
}

impl Managed {
    /// The installation of its packages, if it has any.
    fn packages(&self, context: &Context) -> Result<Option<Installed>> {
        let given =
            FOR_PIP.iter().filter_map(|(own, pips)| Some((*pips, context.given(own)?.clone())));
        let mut arguments: Map = given.collect();
        let names: Value = self.pip_pkgs.0.iter().map(|name| &**name).collect();
        let has_any = names.is_truthy() || self.requirements.is_some();
        arguments.extend(
            map! { "name" => self.environment.name.display().to_string(), "pkgs" => names },
        );
        has_any.then(|| Installed::read(&arguments)).transpose()
    }

    fn install(context: &Context, packages: &Installed, outcome: &mut Outcome) -> Result {
        let before = packages.pip.freeze(context)?;
        packages
            .install(context, |pip| pip.finish())
            .unwrap_or_else(|cause| outcome.mark_failed(cause));
        let after = packages.pip.freeze(context)?;
        let [old, new] = [(&before, &after), (&after, &before)].map(|(these, others)| {
            let own: Value = these.iter().filter(|line| !others.contains(line)).collect();
            if own.is_truthy() { own } else { "".into() }
        });
        outcome.changes.remove("packages");
        outcome.changes.extend((old != new).then(|| ("packages", old_and_new(old, new))));
        Ok(())
    }
}

impl State for Managed {
    fn takes(&self, argument: &str) -> bool {
        FOR_PIP.iter().any(|(own, _)| *own == argument)
    }

    fn validate(&self, context: &Context) -> Result {
        self.packages(context)?.map_or(Ok(()), |packages| packages.validate(context))
    }

    fn check<'a>(&'a self, context: &'a Context) -> Result<Plan<'a>> {
        let (environment, packages) = (&self.environment, self.packages(context)?);
        if let Some(url) = self.requirements.as_deref().filter(|url| url.starts_with("salt://")) {
            crate::sources::Source::at(url)?.fetch(context)?;
        }
        let (subject, exists) = (
            environment.name.display(),
            context.files().exists(environment.name.join("bin/python")),
        );
        let is_made = !exists || environment.clear;
        let mut changes = Map::from_iter(is_made.then_some(("new", "")));
        if exists && environment.clear {
            changes.insert("old", environment.version(context)?);
        } else if exists {
            let due = packages.as_ref().map(|packages| packages.check(context)).transpose()?;
            let Some(due) = due.filter(|due| !due.is_unchanged()) else {
                return Plan::unchanged(format_args!("{subject} is up to date"));
            };
            changes.insert("packages", due.preview.changes);
        }
        Plan::change(subject, if is_made { "made" } else { "updated" }, changes, move |outcome| {
            if is_made {
                let report = environment.create(context)?;
                if report.flag("retcode") {
                    fail!(
                        "{}",
                        ["stdout", "stderr"]
                            .map(|stream| report.text(stream).unwrap_or_default())
                            .join("\n")
                            .trim()
                    );
                }
                outcome.changes.insert("new", environment.version(context)?);
            }
            let installed =
                packages.map_or(Ok(()), |packages| Managed::install(context, &packages, outcome));
            installed.unwrap_or_else(|cause| outcome.mark_failed(cause));
            Ok(())
        })
    }
}
