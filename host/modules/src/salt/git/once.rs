//! `git.present`, `git.cloned` and `git.detached`, which follow no branch.

use std::path::{Path, PathBuf};

use hostctl_lowstate::{Outcome, Result, fail, redact};
use hostctl_system::files::Links;
use hostctl_system::processes::Program;
use hostctl_value::{Map, Value, map};

use super::remote::Remote;
use crate::arguments::{Filled, Word, arguments};
use crate::context::Context;
use crate::plan::{Plan, old_and_new};
use crate::state::State;

/// Whether a folder has anything in it.
pub fn is_occupied(context: &Context, folder: &Path) -> Result<bool> {
    let folder = context.files().existing(folder, Links::Follow)?;
    Ok(folder.map(|folder| folder.children().map(|mut all| all.next().is_some())).transpose()?
        == Some(true))
}

pub fn empty(context: &Context, folder: &Path) -> Result {
    let folder = context.files().existing(folder, Links::Follow)?;
    folder.iter().try_for_each(|folder| folder.children()?.try_for_each(|child| child?.remove()))
}

/// Passes on the result of making a repository. If files were removed to make room, a failure still
/// reports that change.
pub fn reporting_force(outcome: &mut Outcome, made: Result) -> Result {
    let is_forced = |key: &Value| matches!(key.as_str(), Some("forced clone" | "forced init"));
    match made {
        Err(failure) if outcome.changes.keys().any(is_forced) => {
            outcome.changes.retain(|key, _| is_forced(key));
            outcome.mark_failed(failure);
            Ok(())
        }
        made => made,
    }
}

/// What a query prints, or `None` if it fails.
fn answer(query: Program) -> Result<Option<String>> {
    let answer = query.run()?;
    Ok((answer.status == 0).then(|| answer.stdout.trim().into()))
}

arguments! {
    /// The state `git.present`.
    pub struct Present {
        name: PathBuf,
        bare: bool = true,
        force: bool,
        template: Option<Filled>,
        separate_git_dir: Option<Filled>,
        shared: Option<String>,
        user: Option<Word>,
    }
    ignoring "output_encoding"
}

impl State for Present {
    fn check<'a>(&'a self, context: &'a Context) -> Result<Plan<'a>> {
        context.require_program("git")?;
        let name = self.name.display().to_string();
        if context.files().exists(self.name.join(if self.bare { "HEAD" } else { ".git" })) {
            return Plan::unchanged(format_args!("{name} is a repository"));
        }
        let is_forced = self.force && context.files().is_dir(&self.name);
        if !is_forced && is_occupied(context, &self.name)? {
            fail!("{name} is neither empty nor a repository; 'force' would empty it");
        }
        let mut changes = map! { "new" => &name };
        changes.extend(is_forced.then_some(("forced init", true)));
        Plan::change(format_args!("Repository {name}"), "made", changes, move |outcome| {
            if is_forced {
                context.files().with_parents(&self.name, Links::Keep, None)?.remove()?;
            }
            let init = context
                .program("git")
                .run_by(self.user.as_deref())
                .arg("init")
                .flag("--bare", self.bare);
            let init = init
                .option("--template", self.template.as_deref())
                .option("--separate-git-dir", self.separate_git_dir.as_deref())
                .args(
                    self.shared.iter().map(|shared| format!("--shared={}", shared.to_lowercase())),
                );
            reporting_force(outcome, init.arg(&self.name).finish())
        })
    }
}

arguments! {
    /// The state `git.cloned`.
    pub struct Cloned { target: PathBuf, branch: Option<Word> }
    with { origin: Remote }
    ignoring "output_encoding"
}

impl State for Cloned {
    fn check<'a>(&'a self, context: &'a Context) -> Result<Plan<'a>> {
        context.require_program("git")?;
        let (url, target) = (redact(&self.origin.name), self.target.display());
        if !context.files().exists(&self.target) {
            let changes = map! { "new" => format!("{url} => {target}") };
            return Plan::change(url, &format!("cloned to {target}"), changes, |_| {
                let clone =
                    self.origin.git(context).arg("clone").option("--branch", self.branch.as_ref());
                clone.args(["--", &self.origin.name]).arg(&self.target).finish()
            });
        }
        let git = || self.origin.git(context).arg("-C").arg(&self.target);
        git().args(["rev-parse", "--git-dir"]).finish()?;
        let current = answer(git().args(["rev-parse", "--abbrev-ref", "HEAD"]))?;
        let Some(branch) =
            self.branch.as_deref().filter(|branch| current.as_deref() != Some(branch))
        else {
            return Plan::unchanged(format_args!("{target} is a clone"));
        };
        let changes = map! { "branch" => old_and_new(current, branch) };
        Plan::change(target, &format!("switched to {branch}"), changes, move |_| {
            match git().args(["rev-parse", "--quiet", "--verify", branch]).succeeds()? {
                true => git().args(["checkout", branch, "--"]).finish(),
                false => git()
                    .args(["checkout", "-b", branch, &format!("origin/{branch}"), "--"])
                    .finish(),
            }
        })
    }
}

arguments! {
    /// The state `git.detached`.
    pub struct Detached {
        rev: Word,
        target: PathBuf,
        remote: Word = Word("origin".into()),
        force_clone: bool,
        force_checkout: bool,
        fetch_remote: bool = true,
        hard_reset: bool,
        submodules: bool,
    }
    with { origin: Remote }
    ignoring "output_encoding"
}

impl Detached {
    fn git<'a>(&self, context: &'a Context) -> Program<'a> {
        self.origin.git(context).arg("-C").arg(&self.target)
    }

    fn is_commit(&self) -> bool {
        self.rev.len() <= 40 && self.rev.bytes().all(|digit| digit.is_ascii_hexdigit())
    }

    fn commit_of(&self, context: &Context, name: &str) -> Result<Option<String>> {
        answer(self.git(context).args([
            "rev-parse",
            "--quiet",
            "--verify",
            &format!("{name}^{{commit}}"),
        ]))
    }

    /// The commit for `rev`, by what the clone knows of the remote.
    fn known(&self, context: &Context) -> Result<Option<String>> {
        if self.is_commit() {
            return self.commit_of(context, &self.rev);
        }
        let of_branch =
            self.commit_of(context, &format!("refs/remotes/{}/{}", self.remote, self.rev))?;
        of_branch.map_or_else(
            || self.commit_of(context, &format!("refs/tags/{}", self.rev)),
            |found| Ok(Some(found)),
        )
    }

    fn clone_anew(&self, context: &Context) -> Result {
        let clone =
            self.origin.git(context).args(["clone", "--no-checkout", "--origin", &self.remote]);
        clone.args(["--", &self.origin.name]).arg(&self.target).finish()
    }

    /// Checks `rev` out, and gives its commit. A `head` that is there already stays on its branch.
    fn check_out(&self, context: &Context, head: Option<&str>) -> Result<String> {
        let (git, url) = (|| self.git(context), &*self.origin.name);
        if self.fetch_remote && !(self.is_commit() && self.known(context)?.is_some()) {
            let old = answer(git().args(["remote", "get-url", &self.remote]))?;
            git()
                .args([
                    "remote",
                    if old.is_some() { "set-url" } else { "add" },
                    "--",
                    &self.remote,
                    url,
                ])
                .finish()?;
            let branches = format!("refs/heads/*:refs/remotes/{}/*", self.remote);
            git()
                .args(["fetch", "--force", &self.remote, &branches, "+refs/tags/*:refs/tags/*"])
                .finish()?;
        }
        let Some(commit) = self.known(context)? else {
            fail!("{} has no revision '{}'", redact(url), self.rev)
        };
        if self.hard_reset {
            git().args(["reset", "--hard", "HEAD"]).finish()?;
        }
        if head == Some(&commit) {
            return Ok(commit);
        }
        git()
            .arg("checkout")
            .flag("--force", self.force_checkout)
            .args([&commit, "--"])
            .finish()?;
        if self.submodules {
            git().args(["submodule", "update", "--init", "--recursive"]).finish()?;
        }
        Ok(commit)
    }
}

impl State for Detached {
    fn check<'a>(&'a self, context: &'a Context) -> Result<Plan<'a>> {
        context.require_program("git")?;
        let (target, is_new) =
            (self.target.display(), !context.files().exists(self.target.join(".git")));
        let (mut head, mut changes) = (None, Map::new());
        if is_new && is_occupied(context, &self.target)? {
            if !self.force_clone {
                fail!("{target} is neither empty nor a repository; 'force_clone' would empty it");
            }
            changes.insert("forced clone", true);
        } else if !is_new {
            head = self.commit_of(context, "HEAD")?;
            let wanted = match self.fetch_remote && !self.is_commit() {
                true => Some(self.origin.resolve(context, &self.rev)?.commit),
                false => self.known(context)?,
            };
            let is_dirty = || {
                Result::Ok(
                    !self.git(context).args(["status", "--porcelain", "-uno"]).output()?.is_empty(),
                )
            };
            if head.is_some() && head == wanted && !(self.hard_reset && is_dirty()?) {
                return Plan::unchanged(format_args!("{target} is at {}", self.rev));
            }
        }
        changes.insert("HEAD", old_and_new(head.clone(), &*self.rev));
        Plan::change(target, &format!("moved to {}", self.rev), changes, move |outcome| {
            if is_new {
                empty(context, &self.target)?;
            }
            let cloned = if is_new { self.clone_anew(context) } else { Ok(()) };
            let moved =
                cloned.and_then(|()| self.check_out(context, head.as_deref())).map(|commit| {
                    outcome.changes.insert("HEAD", old_and_new(Value::from(head), commit));
                });
            reporting_force(outcome, moved)
        })
    }
}
