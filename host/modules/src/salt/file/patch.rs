//! `file.patch`.

use std::path::{Path, PathBuf};

use hostctl_lowstate::{Result, fail, failure};
use hostctl_system::files::Staging;
use hostctl_system::processes::{Program, split_words};
use hostctl_value::Map;

use crate::arguments::arguments;
use crate::context::Context;
use crate::plan::Plan;
use crate::sources::{Source, Templating, Verification};
use crate::state::State;

/// The starts of the options that the state sets itself.
const RESERVED: [&str; 6] = ["-N", "--forward", "-r", "--reject-file", "-o", "--output"];

arguments! {
    /// The state `file.patch`.
    pub struct Patch {
        name: PathBuf,
        source: Vec<Source>,
        options: String = String::new(),
        reject_file: Option<PathBuf>,
        strip: Option<u32>,
    }
    with { templating: Templating, verification: Verification }
}

impl Patch {
    fn options(&self) -> Result<Vec<String>> {
        split_words(&self.options).ok_or_else(|| failure!("'options' has an unclosed quote"))
    }

    fn patch<'a>(&self, context: &'a Context, patch: &Path) -> Result<Program<'a>> {
        // Of two `-p`, the last counts.
        let program = context.program("patch").option("-p", self.strip).args(self.options()?);
        let program = program.arg("--batch").arg("-i").arg(patch);
        Ok(program.flag("-d", context.files().is_dir(&self.name)).arg(&self.name))
    }
}

impl State for Patch {
    fn takes(&self, argument: &str) -> bool {
        self.templating.takes(argument)
    }

    fn validate(&self, _: &Context) -> Result {
        if self.source.is_empty() {
            fail!("'source' is missing");
        }
        match self
            .options()?
            .iter()
            .find(|option| RESERVED.iter().any(|start| option.starts_with(start)))
        {
            Some(option) => fail!("'options' must not have {option}"),
            None => Ok(()),
        }
    }

    fn check<'a>(&'a self, context: &'a Context) -> Result<Plan<'a>> {
        let name = self.name.display();
        if !context.files().exists(&self.name) {
            fail!("there is no {name}");
        }
        if self
            .reject_file
            .as_ref()
            .and_then(|file| file.parent())
            .is_some_and(|folder| !context.files().is_dir(folder))
        {
            fail!("there is no directory to hold 'reject_file'");
        }
        let fetched = self.verification.first(context, &self.source, &self.name, None)?;
        if self.templating.template.is_none() {
            self.verification.check_local(context, &fetched, &self.name)?;
        }
        let staging = Staging::temporary(context.files())?;
        let file = staging
            .put("patch", &fetched.rendered(context, self.templating.template, &self.name)?)?;
        let patch = self.patch(context, &file)?;
        let has_worked = |report: &Map| !report.flag("retcode");
        let mut trial = patch.clone().args(["--forward", "--dry-run"]).report()?;
        if !has_worked(&trial) {
            if patch.clone().args(["--reverse", "--force", "--dry-run"]).succeeds()? {
                return Plan::unchanged(format_args!("{name} has the patch"));
            }
            if let Some(rejects) = self.reject_file.as_ref().filter(|_| !context.is_preview) {
                trial = patch
                    .arg("--forward")
                    .arg("-r")
                    .arg(rejects)
                    .arg("-o")
                    .arg(staging.place("out")?.path)
                    .report()?;
            }
            let said = ["stdout", "stderr"].map(|stream| trial.text(stream).unwrap_or_default());
            fail!("the patch does not apply to {name}:\n{}", said.join("\n").trim());
        }
        Plan::change(name, "patched", trial, move |outcome| {
            outcome.changes = patch.args(["--forward", "--reject-file=-"]).report()?;
            drop(staging);
            if !has_worked(&outcome.changes) {
                outcome.mark_failed("The patch did not apply");
            }
            Ok(())
        })
    }
}
