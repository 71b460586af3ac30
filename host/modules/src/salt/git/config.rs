//! `git.config_set` and `git.config_unset`.

use std::path::PathBuf;

use hostctl_lowstate::{Result, fail};
use hostctl_system::processes::Program;
use hostctl_value::map;

use crate::arguments::{Word, arguments};
use crate::context::Context;
use crate::plan::{Plan, old_and_new};
use crate::state::State;

arguments! {
    /// The arguments that `git.config_set` and `git.config_unset` share.
    pub struct Setting { name: String, repo: Option<PathBuf>, user: Option<Word>, global: bool }
}

impl Setting {
    fn git<'a>(&self, context: &'a Context) -> Program<'a> {
        let mut git = context.program("git").run_by(self.user.as_deref());
        git.directory.clone_from(&self.repo);
        git.args(["config", if self.global { "--global" } else { "--local" }])
    }

    /// The values that `git config` prints. There are none while git, the user or the repository is
    /// still to come.
    fn query(&self, context: &Context, arguments: &[&str]) -> Result<Vec<String>> {
        let has_user = self
            .user
            .as_ref()
            .map_or(Ok(true), |user| context.accounts().user(user).map(|user| user.is_some()))?;
        if !has_user
            || !context.processes().has_program("git")
            || self.repo.as_ref().is_some_and(|repo| !context.files().is_dir(repo))
        {
            return Ok(vec![]);
        }
        Ok(self
            .git(context)
            .arg("--null")
            .args(arguments)
            .run()?
            .stdout
            .split_terminator('\0')
            .map(String::from)
            .collect())
    }

    fn validate(&self) -> Result {
        if self.repo.is_none() && !self.global {
            fail!("it needs 'repo', or 'global: true'");
        }
        Ok(())
    }
}

arguments! {
    /// The state `git.config_set`.
    pub struct ConfigSet { value | multivar: Vec<String> } with { setting: Setting }
}

impl State for ConfigSet {
    fn validate(&self, _: &Context) -> Result {
        if self.value.is_empty() {
            fail!("'value' is missing");
        }
        self.setting.validate()
    }

    fn check<'a>(&'a self, context: &'a Context) -> Result<Plan<'a>> {
        let name = &self.setting.name;
        let old = self.setting.query(context, &["--get-all", "--", name])?;
        if old == self.value {
            return Plan::unchanged(format_args!("{name} is set"));
        }
        Plan::change(
            name,
            "set",
            map! { name => old_and_new(old, self.value.clone()) },
            move |_| {
                let mut actions = ["--replace-all"]
                    .into_iter()
                    .chain(std::iter::repeat("--add"))
                    .zip(&self.value);
                actions.try_for_each(|(action, value)| {
                    self.setting.git(context).args([action, "--", name, value]).finish()
                })
            },
        )
    }
}

arguments! {
    /// The state `git.config_unset`, whose `name` is a regular expression.
    pub struct ConfigUnset { value_regex: Option<String>, all: bool } with { setting: Setting }
}

impl State for ConfigUnset {
    fn validate(&self, _: &Context) -> Result {
        self.setting.validate()
    }

    fn check<'a>(&'a self, context: &'a Context) -> Result<Plan<'a>> {
        let pattern =
            format!("^{}$", self.setting.name.trim_start_matches('^').trim_end_matches('$'));
        let arguments: Vec<_> = ["--name-only", "--get-regexp", "--", &pattern]
            .into_iter()
            .chain(self.value_regex.as_deref())
            .collect();
        let mut keys = self.setting.query(context, &arguments)?;
        if keys.len() > 1 && !self.all {
            fail!("{} values match, and 'all' is not set", keys.len());
        }
        keys.sort();
        keys.dedup();
        if keys.is_empty() {
            return Plan::unchanged(format_args!("{} is not set", self.setting.name));
        }
        Plan::change(
            &self.setting.name,
            "unset",
            keys.iter().map(|key| (key, "removed")).collect(),
            move |_| {
                keys.iter().try_for_each(|key| {
                    self.setting
                        .git(context)
                        .args(["--unset-all", "--", key])
                        .args(&self.value_regex)
                        .finish()
                })
            },
        )
    }
}
