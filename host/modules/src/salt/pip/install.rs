//! `pip.installed`.

use hostctl_lowstate::{Result, fail, redact};
use hostctl_system::files::{Access, Staging};
use hostctl_system::processes::Program;
use hostctl_value::{DEFAULT_DEPTH, Map, Value, json};

use super::program::{Pip, Versions, normal, version_of};
use crate::arguments::{Filled, Line, arguments};
use crate::context::Context;
use crate::plan::{Plan, old_and_new};
use crate::sources::Source;
use crate::state::State;

arguments! {
    /// The state `pip.installed`.
    pub struct Installed {
        name: Line,
        pkgs: Option<Vec<Line>>,
        requirements: Vec<String>,
        editable: Vec<Line>,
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
        no_binary: Vec<Line>,
        cache_dir: Option<Filled>,
        exists_action: Option<Filled>,
    }
    with { pip: Pip }
    ignoring "use_vt use_wheel"
}

impl Installed {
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

    /// Gives `run` the command that installs, while the files that it reads exist.
    pub fn install<T>(
        &self,
        context: &Context,
        run: impl FnOnce(Program) -> Result<T>,
    ) -> Result<T> {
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
        let mut pip = self.pip.command(context, "install");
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
            Access { user: self.pip.user.clone(), ..Access::default() }.resolve(context.files())?;
        staging.folder().children()?.try_for_each(|file| file?.set(own))?;
        staging.folder().set(Access::mode(0o711).resolve(context.files())?)?;
        let pip = pip
            .flag("--upgrade", self.upgrade)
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
            .args(self.no_binary.iter().map(|names| format!("--no-binary={names}")))
            .option("--cache-dir", self.cache_dir.as_deref())
            .option("--exists-action", self.exists_action.as_deref());
        run(pip.args(self.packages()))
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
        let report = self
            .install(context, |pip| pip.args(["--quiet", "--dry-run", "--report", "-"]).output())
            .ok()?;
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
        let before = self.pip.installed(context).unwrap_or_default();
        let forecast = self.forecast(context, &before);
        if forecast.as_ref().is_some_and(Versions::is_empty) {
            return Plan::unchanged("The Python packages are as wanted");
        }
        let shown = move |new: &Versions| -> Map {
            let changed = new.iter().filter(|(name, version)| {
                self.force_reinstall || before.get(*name) != Some(version)
            });
            let entries = |(name, version): (&String, &String)| {
                let old = before.get(name).map_or("", String::as_str);
                [
                    (name.clone(), Value::from(old_and_new(old, version))),
                    (format!("{name}=={version}"), "Installed".into()),
                ]
            };
            changed.flat_map(entries).collect()
        };
        Plan::change(
            redact(&self.name),
            "installed",
            forecast.as_ref().map(&shown).unwrap_or_default(),
            move |outcome| {
                self.install(context, |pip| pip.finish())?;
                let mut after = self.pip.installed(context)?;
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
