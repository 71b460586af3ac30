//! Finds pip, and asks it what is installed.

use std::collections::BTreeMap;
use std::path::PathBuf;

use hostctl_lowstate::Result;
use hostctl_system::processes::Program;
use hostctl_value::{DEFAULT_DEPTH, Map, Value, json};

use crate::arguments::{Filled, arguments};
use crate::context::Context;

/// Versions, by normalised name.
pub type Versions = BTreeMap<String, String>;

/// A package's name, normalised for comparing after PEP 503.
pub fn normal(name: &str) -> String {
    name.trim().to_lowercase().replace(['_', '.'], "-")
}

pub fn version_of(package: &Value) -> Option<(String, String)> {
    Some((normal(package.get("name")?.as_str()?), package.get("version")?.to_string()))
}

arguments! {
    /// The arguments that say which pip runs, and how.
    pub struct Pip {
        /// A virtual environment, or a pip or a Python.
        bin_env | pip_bin: Option<Filled>,
        user: Option<String>,
        cwd: Option<PathBuf>,
        env_vars: Map,
    }
}

impl Pip {
    pub fn command<'a>(&self, context: &'a Context, action: &str) -> Program<'a> {
        let name = match self.bin_env.as_deref().map(PathBuf::from) {
            Some(folder) if context.files().is_dir(&folder) => folder.join("bin/python"),
            Some(program) => program,
            None => if context.processes().has_program("pip3") { "pip3" } else { "pip" }.into(),
        };
        let is_python =
            name.file_name().is_some_and(|name| name.to_string_lossy().starts_with("python"));
        let mut pip = context.program(name).run_by(self.user.as_deref()).envs(&self.env_vars);
        pip.directory.clone_from(&self.cwd);
        pip.args(["-m", "pip"].into_iter().filter(|_| is_python))
            .args([action, "--disable-pip-version-check"])
    }

    /// The packages as pip describes them: all, or those that have a newer version.
    pub fn list(&self, context: &Context, only_outdated: bool) -> Result<Vec<Value>> {
        let listing =
            self.command(context, "list").arg("--format=json").flag("--outdated", only_outdated);
        Ok(json::parse(&listing.output()?, DEFAULT_DEPTH).unwrap_or_default().one_or_many().into())
    }

    pub fn installed(&self, context: &Context) -> Result<Versions> {
        Ok(self.list(context, false)?.iter().filter_map(version_of).collect())
    }

    /// The installed packages, as lines of a requirements file.
    pub fn freeze(&self, context: &Context) -> Result<Vec<String>> {
        Ok(self
            .command(context, "freeze")
            .arg("--all")
            .output()?
            .lines()
            .map(String::from)
            .collect())
    }
}
