//! `pip.installed`.

use std::collections::BTreeMap;
use std::path::PathBuf;

use hostctl_lowstate::{Result, fail, redact};
use hostctl_system::files::{Access, Staging};
use hostctl_system::processes::Program;
use hostctl_value::{DEFAULT_DEPTH, Map, Value, json};

use crate::arguments::{Line, arguments};
use crate::ask::Ask;
use crate::context::Context;
use crate::module::Module;
use crate::plan::{Plan, old_and_new};
use crate::sources::Source;
use crate::state::{State, state};

pub const MODULE: Module = Module {
    states: &[state::<Installed>("pip.installed")
        .concurrent()
        .asking(&[Ask::Files(&["requirements"])])
        .named_by_url()],
    ..Module::EMPTY
};

arguments! {
    /// The state `pip.installed`.
    pub struct Installed {
        name: Line,
        pkgs: Option<Vec<Line>>,
        requirements: Vec<String>,
        editable: Vec<Line>,
        /// A virtual environment, or a pip or a Python.
        bin_env | pip_bin: Option<PathBuf>,
        user: Option<String>,
        cwd: Option<PathBuf>,
        env_vars: Map,
        upgrade: bool,
        force_reinstall: bool,
        ignore_installed: bool,
        no_deps: bool,
        no_index: bool,
        no_cache_dir: bool,
        pre_releases: bool,
        index_url: Option<Line>,
        extra_index_url: Vec<Line>,
        find_links: Vec<Line>,
        trusted_host: Option<Line>,
        proxy: Option<Line>,
        cert: Option<Line>,
        timeout: Option<u32>,
        extra_args: Vec<Line>,
    }
    ignoring "use_vt use_wheel"
}

type Versions = BTreeMap<String, String>;

/// A package's name, normalised for comparing after PEP 503.
fn normal(name: &str) -> String {
    name.trim().to_lowercase().replace(['_', '.'], "-")
}

fn version_of(package: &Value) -> Option<(String, String)> {
    Some((normal(package.get("name")?.as_str()?), package.get("version")?.to_string()))
}

impl Installed {
    fn pip<'a>(&self, context: &'a Context, action: &str) -> Program<'a> {
        let name = match &self.bin_env {
            Some(folder) if context.files().is_dir(folder) => folder.join("bin/python"),
            Some(program) => program.clone(),
            None => if context.processes().has_program("pip3") { "pip3" } else { "pip" }.into(),
        };
        let is_python =
            name.file_name().is_some_and(|name| name.to_string_lossy().starts_with("python"));
        let mut pip = context.program(name).run_by(self.user.as_deref()).envs(&self.env_vars);
        pip.directory.clone_from(&self.cwd);
        pip.args(["-m", "pip"].into_iter().filter(|_| is_python))
            .args([action, "--disable-pip-version-check"])
    }

    fn installed(&self, context: &Context) -> Result<Versions> {
        let listed =
            json::parse(&self.pip(context, "list").arg("--format=json").output()?, DEFAULT_DEPTH);
        Ok(listed.unwrap_or_default().one_or_many().iter().filter_map(version_of).collect())
    }

    /// The packages to install. With requirement files or editable projects, `name` is only a
    /// label.
    fn packages(&self) -> Vec<&str> {
        let is_label = !self.requirements.is_empty() || !self.editable.is_empty();
        let all = self.pkgs.as_deref().unwrap_or(if is_label {
            &[]
        } else {
            std::slice::from_ref(&self.name)
        });
        all.iter().map(|package| &**package).collect()
    }

    fn install(&self, context: &Context, more: &[&str]) -> Result<String> {
        let join = |urls: &[Line]| {
            Some(urls.iter().map(|url| &**url).collect::<Vec<_>>().join(" "))
                .filter(|urls| !urls.is_empty())
        };
        // These may hold passwords, which any user could read among the arguments.
        let hidden = [
            ("PIP_INDEX_URL", self.index_url.as_ref().map(Line::to_string)),
            ("PIP_EXTRA_INDEX_URL", join(&self.extra_index_url)),
            ("PIP_PROXY", self.proxy.as_ref().map(Line::to_string)),
        ];
        let mut pip = self.pip(context, "install").args(more);
        pip = hidden
            .into_iter()
            .filter_map(|(name, value)| Some((name, value?)))
            .fold(pip, |pip, (name, value)| pip.env(name, value));
        let staging = Staging::temporary(context.files())?;
        for (index, file) in self.requirements.iter().enumerate() {
            let fetched = file
                .starts_with("salt://")
                .then(|| Source::at(file)?.fetch(context))
                .transpose()?;
            let path = fetched
                .map_or(Ok(file.into()), |content| staging.put(index.to_string(), &content))?;
            pip = pip.arg("-r").arg(path);
        }
        let own =
            Access { user: self.user.clone(), ..Access::default() }.resolve(context.files())?;
        staging.folder().children()?.try_for_each(|file| file?.set(own))?;
        staging.folder().set(Access::mode(0o711).resolve(context.files())?)?;
        pip.flag("--upgrade", self.upgrade)
            .flag("--force-reinstall", self.force_reinstall)
            .flag("--ignore-installed", self.ignore_installed)
            .flag("--no-deps", self.no_deps)
            .flag("--no-index", self.no_index)
            .flag("--no-cache-dir", self.no_cache_dir)
            .flag("--pre", self.pre_releases)
            .option("--trusted-host", self.trusted_host.as_ref())
            .option("--cert", self.cert.as_ref())
            .option("--timeout", self.timeout)
            .args(self.find_links.iter().map(|link| format!("--find-links={link}")))
            .args(self.editable.iter().map(|project| format!("--editable={project}")))
            .args(self.extra_args.iter().map(|argument| &**argument))
            .arg("--")
            .args(self.packages())
            .output()
    }

    /// What pip would install, or `None` if that cannot be known yet, or pip is too old to say.
    fn forecast(&self, context: &Context, installed: &Versions) -> Option<Versions> {
        let is_there = |package: &str| match package.split_once("==") {
            Some((name, version)) => {
                installed.get(&normal(name)).is_some_and(|found| found == version.trim())
            }
            None => installed.contains_key(&normal(package)),
        };
        let is_plain = !(self.upgrade || self.force_reinstall)
            && self.requirements.is_empty()
            && self.editable.is_empty();
        if is_plain && self.packages().into_iter().all(is_there) {
            return Some(Versions::new());
        }
        let report = self.install(context, &["--quiet", "--dry-run", "--report", "-"]).ok()?;
        let report = json::parse(&report, DEFAULT_DEPTH).ok()?;
        let mut due: Versions = report
            .get("install")?
            .one_or_many()
            .iter()
            .filter_map(|item| version_of(item.get("metadata")?))
            .collect();
        // pip installs a project that is named by its path every time.
        due.retain(|name, version| self.force_reinstall || installed.get(name) != Some(version));
        Some(due)
    }
}

impl State for Installed {
    fn validate(&self, _: &Context) -> Result {
        if self.packages().iter().any(|package| package.starts_with('-')) {
            fail!("a package's name cannot start with '-'");
        }
        Ok(())
    }

    fn check<'a>(&'a self, context: &'a Context) -> Result<Plan<'a>> {
        let before = self.installed(context).unwrap_or_default();
        let forecast = self.forecast(context, &before);
        if forecast.as_ref().is_some_and(Versions::is_empty) {
            return Plan::unchanged("The Python packages are as wanted");
        }
        let shown = move |new: &Versions| -> Map {
            let changed = new.iter().filter(|(name, version)| {
                self.force_reinstall || before.get(*name) != Some(version)
            });
            changed
                .map(|(name, version)| {
                    (name, old_and_new(before.get(name).map_or("", String::as_str), version))
                })
                .collect()
        };
        Plan::change(
            redact(&self.name),
            "installed",
            forecast.as_ref().map(&shown).unwrap_or_default(),
            move |outcome| {
                self.install(context, &[])?;
                let mut after = self.installed(context)?;
                after.retain(|name, _| {
                    !self.force_reinstall
                        || forecast.as_ref().is_none_or(|due| due.contains_key(name))
                });
                outcome.changes = shown(&after);
                Ok(())
            },
        )
    }
}
