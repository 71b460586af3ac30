//! The `git` states. `git.latest` is in this file.

mod config;
mod functions;
mod once;
mod remote;

use std::path::PathBuf;

use hostctl_lowstate::{Result, fail, redact};
use hostctl_system::processes::Program;
use hostctl_value::{Map, Value, map};
use remote::{Remote, Revision};

use crate::arguments::{Argument, Word, arguments};
use crate::context::Context;
use crate::function::command;
use crate::module::Module;
use crate::plan::{Plan, old_and_new};
use crate::state::{State, state};

pub const MODULE: Module = Module {
    functions: &[
        command(
            "git.clone",
            "cwd, url=None, name=None, opts='', *, user=None, identity=None, https_user=None, https_pass=None",
            functions::clone,
        ),
        command("git.current_branch", "cwd, user=None", functions::current_branch),
        command("git.describe", "cwd, rev='HEAD', user=None", functions::describe),
        command("git.pull", "cwd, opts='', *, user=None", functions::pull),
        command("git.revision", "cwd, rev='HEAD', short=False, user=None", functions::revision),
    ],
    states: &[
        state::<once::Cloned>("git.cloned").concurrent().named_by_url(),
        state::<once::Detached>("git.detached").concurrent().named_by_url(),
        state::<once::Present>("git.present").concurrent(),
        state::<config::ConfigSet>("git.config_set").named_by_url(),
        state::<config::ConfigUnset>("git.config_unset").named_by_url(),
        state::<Latest>("git.latest").concurrent().named_by_url(),
    ],
    ..Module::EMPTY
};

/// The `force_reset` argument: when local changes are discarded.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Reset {
    Never,
    /// Local changes go only when there is something new.
    OnRemoteChanges,
    Always,
}

impl Argument for Reset {
    const WANTED: &str = "true, false or remote-changes";

    fn read(value: &Value) -> Option<Reset> {
        let named = (value.as_str() == Some("remote-changes")).then_some(Reset::OnRemoteChanges);
        named.or_else(|| {
            bool::read(value).map(|always| if always { Reset::Always } else { Reset::Never })
        })
    }
}

arguments! {
    /// The state `git.latest`.
    pub struct Latest {
        target: PathBuf,
        rev: Word = Word("HEAD".into()),
        branch: Option<Word>,
        remote: Word = Word("origin".into()),
        depth: Option<u32>,
        submodules: bool,
        force_checkout: bool,
        force_clone: bool,

        force_reset: Reset = Reset::Never,
    }
    with { origin: Remote }
    ignoring "fetch_tags force_fetch  output_encoding sync_tags"
}

/// The current state of a working tree.
struct Checkout {
    head: String,
    branch: String,
    url: String,
    is_dirty: bool,
}

impl Latest {
    fn git<'a>(&self, context: &'a Context) -> Program<'a> {
        self.origin.git(context).arg("-C").arg(&self.target)
    }

    fn checkout(&self, context: &Context) -> Result<Option<Checkout>> {
        if !context.files().exists(self.target.join(".git")) {
            return Ok(None);
        }
        let ask = |arguments: &[&str]| {
            self.git(context).args(arguments).run().map(|answer| answer.stdout.trim().to_owned())
        };
        Ok(Some(Checkout {
            is_dirty: !self
                .git(context)
                .args(["status", "--porcelain", "--untracked-files=no", "--ignore-submodules"])
                .output()?
                .is_empty(),
            head: ask(&["rev-parse", "--quiet", "--verify", "HEAD"])?,
            branch: ask(&["symbolic-ref", "--quiet", "--short", "HEAD"])?,
            url: ask(&["config", &format!("remote.{}.url", self.remote)])?,
        }))
    }

    fn clone_anew(&self, context: &Context, revision: &Revision) -> Result {
        let clone = self
            .origin
            .git(context)
            .args(["clone", "--origin", &self.remote])
            .option("--depth", self.depth);
        clone
            .option(
                "--branch",
                revision.name().filter(|_| self.depth.is_some() || revision.branch.is_some()),
            )
            .args(["--", &self.origin.name])
            .arg(&self.target)
            .finish()?;
        self.move_to(context, revision, true)
    }

    fn update(&self, context: &Context, old: &Checkout, revision: &Revision) -> Result {
        if old.url != *self.origin.name {
            let action = if old.url.is_empty() { "add" } else { "set-url" };
            self.git(context).args(["remote", action, &self.remote, &self.origin.name]).finish()?;
        }
        // Without `--force`, a tag that has moved, such as `nightly`, fails the whole fetch.
        let fetch = self.git(context).args(["fetch", "--tags", "--force"]);
        // A shallow clone follows only the branch that it began with.
        let only = revision
            .branch
            .as_ref()
            .map(|branch| format!("+refs/heads/{branch}:refs/remotes/{}/{branch}", self.remote));
        let is_forced = self.force_reset != Reset::Never;
        fetch
            .option("--depth", self.depth.filter(|_| is_forced))
            .arg(&*self.remote)
            .args(only)
            .finish()?;
        self.move_to(context, revision, is_forced || old.head.is_empty())
    }

    /// Moves the working tree to `revision`. Unless forced, no commit and no local change is lost.
    fn move_to(&self, context: &Context, revision: &Revision, is_forced: bool) -> Result {
        let (git, commit) = (|| self.git(context), format!("{}^{{commit}}", revision.commit));
        if let Some(branch) = &self.branch {
            let exists = git()
                .args(["rev-parse", "--quiet", "--verify", &format!("refs/heads/{branch}")])
                .succeeds()?;
            let switch = git()
                .arg("checkout")
                .flag("--force", self.force_checkout || is_forced)
                .flag("-b", !exists)
                .arg(&**branch);
            switch.args((!exists).then_some(&commit)).arg("--").finish()?;
        }
        if is_forced {
            git().args(["reset", "--hard", &commit, "--"]).finish()?;
        } else if git().args(["merge-base", "--is-ancestor", "HEAD", &commit]).succeeds()? {
            git().args(["merge", "--ff-only", &commit]).finish()?;
        } else {
            fail!(
                "{} is not ahead of what is checked out; 'force_reset' would discard the difference",
                self.rev
            );
        }
        if let Some(branch) = &revision.branch {
            // This is only for people's convenience, and a detached head has no upstream.
            git().args(["branch", &format!("--set-upstream-to={}/{branch}", self.remote)]).run()?;
        }
        if self.submodules {
            git().args(["submodule", "update", "--init", "--recursive"]).finish()?;
        }
        Ok(())
    }

    fn plan_update<'a>(&'a self, context: &'a Context, old: Checkout) -> Result<Plan<'a>> {
        let (subject, revision) = (self.target.display(), self.origin.resolve(context, &self.rev)?);
        let is_behind = !old.head.starts_with(&revision.commit);
        if is_behind && old.is_dirty && self.force_reset == Reset::Never {
            fail!("{subject} has local changes; 'force_reset' would discard them");
        }
        let branch = self.branch.as_deref().filter(|branch| *branch != old.branch);
        let mut changes = Map::from_iter(
            is_behind.then(|| ("revision", old_and_new(&old.head, &revision.commit))),
        );
        changes.extend(branch.map(|branch| ("local branch", old_and_new(&old.branch, branch))));
        changes.extend(
            (old.url != *self.origin.name)
                .then(|| ("remote", old_and_new(redact(&old.url), redact(&self.origin.name)))),
        );
        changes.extend(
            (old.is_dirty && self.force_reset == Reset::Always).then_some(("forced update", true)),
        );
        if changes.is_empty() {
            return Plan::unchanged(format_args!("{subject} is up to date"));
        }
        Plan::change(subject, "updated", changes, move |_| self.update(context, &old, &revision))
    }
}

impl State for Latest {
    fn check<'a>(&'a self, context: &'a Context) -> Result<Plan<'a>> {
        if let Some(old) = context
            .processes()
            .has_program("git")
            .then(|| self.checkout(context))
            .transpose()?
            .flatten()
        {
            return self.plan_update(context, old);
        }
        let subject = self.target.display();
        let is_occupied = once::is_occupied(context, &self.target)?;
        if is_occupied && !self.force_clone {
            fail!("{subject} is neither empty nor a repository; 'force_clone' would empty it");
        }
        // As in Salt, a preview asks the remote, unless git is yet to be installed.
        if context.is_preview && context.processes().has_program("git") {
            self.origin.resolve(context, &self.rev)?;
        }
        let url = redact(&self.origin.name);
        let mut changes = map! { "new" => format!("{url} => {subject}") };
        changes.extend(is_occupied.then_some(("forced clone", true)));
        Plan::change(&url, &format!("cloned to {subject}"), changes, |outcome| {
            let revision = self.origin.resolve(context, &self.rev)?;
            outcome.changes.insert("revision", old_and_new(Value::Null, &revision.commit));
            once::empty(context, &self.target)?;
            once::reporting_force(outcome, self.clone_anew(context, &revision))
        })
    }
}
