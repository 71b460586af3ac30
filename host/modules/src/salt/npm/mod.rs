//! The `npm` module.

use std::path::PathBuf;

use hostctl_lowstate::{Result, Returned, fail, failure};
use hostctl_system::processes::Program;
use hostctl_value::{DEFAULT_DEPTH, Map, Value, json, map};

use crate::arguments::{Arguments, Filled, Line, Word, arguments};
use crate::context::Context;
use crate::function::command;
use crate::module::Module;
use crate::plan::{Plan, old_and_new};
use crate::signature::Bound;
use crate::state::{State, state};

pub const MODULE: Module = Module {
    functions: &[
        command(
            "npm.install",
            "pkg=None, pkgs=None, dir=None, runas=None, registry=None, env=None, dry_run=False, silent=True",
            install,
        ),
        command(
            "npm.list",
            "pkg=None, dir=None, runas=None, env=None, depth=None",
            |context, arguments| {
                let (name, depth) =
                    (arguments.get::<Option<Word>>("pkg")?, arguments.get("depth")?);
                Ok(npm_for(arguments)?.list(context, name.as_deref(), depth)?.into())
            },
        ),
        command("npm.uninstall", "pkg, dir=None, runas=None, env=None", |context, arguments| {
            let name = arguments.get::<Word>("pkg")?;
            Ok(npm_for(arguments)?.command(context, "uninstall").arg(&*name).succeeds()?.into())
        }),
    ],
    states: &[
        state::<Bootstrap>("npm.bootstrap"),
        state::<Installed>("npm.installed").named_by_url(),
        state::<Removed>("npm.removed"),
    ],
    ..Module::EMPTY
};

arguments! {
    /// The arguments that say where, and as whom, npm runs. Without `dir`, packages are global.
    pub struct Npm { dir: Option<PathBuf>, user: Option<Filled>, registry: Option<Filled<Line>>, env: Map }
}

fn npm_for(arguments: Bound) -> Result<Npm> {
    Npm::read(&arguments.renamed(&[("runas", "user")]))
}

fn install(context: &Context, arguments: Bound) -> Result<Returned> {
    let names = arguments.get::<Vec<Word>>(if arguments.flag("pkg") { "pkg" } else { "pkgs" })?;
    let is_dry = arguments.flag("dry_run");
    Ok(npm_for(arguments)?.install(context, &names, is_dry)?.into())
}

impl Npm {
    fn command<'a>(&self, context: &'a Context, action: &str) -> Program<'a> {
        let mut npm = context.program("npm").run_by(self.user.as_deref()).envs(&self.env);
        npm.directory.clone_from(&self.dir);
        // A registry's URL may hold a password, which any user could read among the arguments.
        let npm = self.registry.iter().fold(npm, |npm, url| npm.env("npm_config_registry", &**url));
        npm.args([action, "--json"]).flag("--global", self.dir.is_none())
    }

    fn list(&self, context: &Context, name: Option<&str>, depth: Option<u32>) -> Result<Map> {
        let list =
            self.command(context, "list").args(depth.map(|depth| format!("--depth={depth}")));
        // The status is not 0 if a dependency is missing, but the listing is whole.
        let listed = list.arg("--silent").args(name).run()?;
        let listing = json::parse(&listed.stdout, DEFAULT_DEPTH);
        let listing = listing
            .map_err(|_| failure!("npm cannot list the packages: {}", listed.stderr.trim()))?;
        Ok(listing.get("dependencies").and_then(Value::as_map).cloned().unwrap_or_default())
    }

    fn install(&self, context: &Context, names: &[Word], is_dry: bool) -> Result<Value> {
        let install = self.command(context, "install").flag("--dry-run", is_dry);
        let said = install.args(names.iter().map(|name| &**name)).output()?;
        // Scripts and dry runs print lines before the report.
        let report = &said[said.rfind("\n{").unwrap_or_default()..];
        Ok(json::parse(report, DEFAULT_DEPTH).unwrap_or_else(|_| said.trim().into()))
    }
}

/// Whether a package, written `NAME`, `NAME@VERSION` or as a URL, is among the `installed`.
fn is_installed(installed: &Map, wanted: &str) -> bool {
    if let Some((_, place)) = wanted.split_once("://") {
        let is_from = |package: &Value| {
            let origins =
                ["from", "resolved"].into_iter().filter_map(|key| package.get(key)?.as_str());
            origins.filter_map(|url| url.split_once("://")).any(|(_, other)| other == place)
        };
        return installed.values().any(is_from);
    }
    // A scoped name starts with `@`.
    let parts = wanted.rsplit_once('@').filter(|(name, _)| !name.is_empty());
    let version = installed
        .get(parts.map_or(wanted, |(name, _)| name))
        .and_then(|found| found.get("version"));
    version.is_some_and(|version| parts.is_none_or(|(_, wanted)| version.as_str() == Some(wanted)))
}

arguments! {
    /// The state `npm.installed`.
    pub struct Installed { name: String, pkgs: Vec<Word>, force_reinstall: bool } with { npm: Npm }
}

impl Installed {
    fn packages(&self) -> Result<Vec<Word>> {
        match self.pkgs.is_empty() {
            true => crate::arguments::take(&map! { "name" => &self.name }, &["name"], None),
            false => Ok(self.pkgs.clone()),
        }
    }
}

impl State for Installed {
    fn validate(&self, _: &Context) -> Result {
        self.packages().map(drop)
    }

    fn check<'a>(&'a self, context: &'a Context) -> Result<Plan<'a>> {
        let (all, installed) = (self.packages()?, self.npm.list(context, None, Some(0))?);
        let due = all.iter().filter(|name| self.force_reinstall || !is_installed(&installed, name));
        let due = Vec::from_iter(due.map(|name| hostctl_lowstate::redact(name)));
        if due.is_empty() {
            return Plan::unchanged("The packages are installed");
        }
        Plan::change(
            due.join(", "),
            "installed",
            old_and_new(Value::List(vec![]), due),
            move |_| self.npm.install(context, &all, false).map(drop),
        )
    }
}

arguments! {
    /// The state `npm.removed`.
    pub struct Removed { name: Word } with { npm: Npm }
}

impl State for Removed {
    fn check<'a>(&'a self, context: &'a Context) -> Result<Plan<'a>> {
        if !self.npm.list(context, None, Some(0))?.contains(&self.name) {
            return Plan::unchanged(format_args!("{} is not installed", self.name));
        }
        Plan::change(&self.name, "removed", map! { &*self.name => "Removed" }, |_| {
            self.npm.command(context, "uninstall").arg(&*self.name).finish()
        })
    }
}

arguments! {
    /// The state `npm.bootstrap`, which installs what a project's package.json asks for.
    pub struct Bootstrap { name: PathBuf, user: Option<Filled> }
    ignoring "silent"
}

impl State for Bootstrap {
    fn check<'a>(&'a self, context: &'a Context) -> Result<Plan<'a>> {
        context.require_program("npm")?;
        if !context.files().is_dir(&self.name) {
            fail!("there is no directory {}", self.name.display());
        }
        let npm = Npm {
            dir: Some(self.name.clone()),
            user: self.user.clone(),
            registry: None,
            env: Map::new(),
        };
        let has_changed = |report: Value| {
            ["added", "changed", "removed"]
                .iter()
                .any(|key| report.get(key).is_some_and(Value::is_truthy))
        };
        if context.is_preview && !has_changed(npm.install(context, &[], true)?) {
            return Plan::unchanged("Its packages are installed");
        }
        // As in Salt, npm runs even if nothing is missing, since it also runs the project's scripts.
        let changes = map! { self.name.display().to_string() => "Bootstrapped" };
        Plan::change(self.name.display(), "bootstrapped", changes, move |outcome| {
            if !has_changed(npm.install(context, &[], false)?) {
                outcome.changes = Map::new();
            }
            Ok(())
        })
    }
}
