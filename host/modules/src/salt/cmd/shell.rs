//! How a command line is run, for `cmd` and for the conditions of any state.

use std::path::PathBuf;
use std::time::Duration;

use hostctl_lowstate::{Result, fail};
use hostctl_system::processes::{Locale, Program};
use hostctl_value::Map;

use crate::arguments::{Commas, Filled, arguments};
use crate::context::Context;

arguments! {
    /// The arguments that say where, as whom and for how long a command runs.
    pub struct Shell {
        cwd: Option<PathBuf>,
        root: Option<PathBuf>,
        runas: Option<String>,
        shell: Option<String>,
        env: Map,
        prepend_path: Option<Filled>,
        timeout: Option<Duration>,
        success_retcodes: Commas<i64>,
    }
}

impl Shell {
    /// Builds a command that runs the program `name` without a shell.
    pub(crate) fn program<'a>(&self, context: &'a Context, name: &str) -> Result<Program<'a>> {
        if let Some(missing) =
            self.cwd.as_ref().filter(|path| self.root.is_none() && !context.files().is_dir(path))
        {
            fail!("there is no directory {} to run in", missing.display());
        }
        if let Some(missing) = self
            .shell
            .as_ref()
            .filter(|path| self.root.is_none() && !context.processes().has_program(path))
        {
            fail!("there is no shell {missing}");
        }
        let user = self.runas.as_deref().filter(|user| !user.is_empty());
        let mut program = context.program(name).run_by(user).envs(&self.env);
        if let Some(first) = &self.prepend_path {
            let rest = self.env.text("PATH").map_or_else(
                || context.processes().variable("PATH").unwrap_or_default(),
                String::from,
            );
            program = program.env("PATH", format!("{}:{rest}", &**first));
        }
        (program.directory, program.root) = (self.cwd.clone(), self.root.clone());
        program.locale = Locale::CByDefault;
        program.time_limit = self.timeout.filter(|limit| !limit.is_zero());
        Ok(program)
    }

    /// Builds a command that runs `line` in the shell.
    pub(crate) fn line<'a>(&self, context: &'a Context, line: &str) -> Result<Program<'a>> {
        let usual = if self.root.is_some() { None } else { context.grain("shell")? };
        let shell = self.shell.clone().or(usual.map(|shell| shell.to_string()));
        Ok(self.program(context, shell.as_deref().unwrap_or("/bin/sh"))?.args(["-c", line]))
    }

    /// Runs a line as a condition.
    pub fn succeeds(&self, context: &Context, line: &str) -> Result<bool> {
        let finished = self.line(context, line)?.run_within_limit()?;
        Ok(finished.is_some_and(|finished| self.status(finished.status) == 0))
    }

    /// The status to report, which is 0 for any of `success_retcodes`.
    pub(crate) fn status(&self, status: i32) -> i64 {
        if self.success_retcodes.0.contains(&status.into()) { 0 } else { status.into() }
    }
}
