//! A remote repository, and how to reach it.

use std::path::PathBuf;

use base64::prelude::{BASE64_STANDARD, Engine};
use hostctl_lowstate::{Result, failure, redact};
use hostctl_system::processes::Program;

use crate::arguments::{Line, Word, arguments};
use crate::context::Context;

arguments! {
    /// The arguments that name a remote repository and give its credentials.
    pub struct Remote {
        name: Line,
        user: Option<Word>,
        identity: Vec<PathBuf>,
        https_user: Option<Line>,
        https_pass: Option<Line>,
    }
}

/// A commit of the remote, with the branch or tag that named it.
pub struct Revision {
    /// The commit's id, or perhaps only its first digits.
    pub commit: String,
    pub branch: Option<String>,
    tag: Option<String>,
}

impl Revision {
    pub fn name(&self) -> Option<&String> {
        self.branch.as_ref().or(self.tag.as_ref())
    }
}

impl Remote {
    /// A git command with the remote's credentials. It never prompts, and a query writes no index.
    pub fn git<'a>(&self, context: &'a Context) -> Program<'a> {
        let mut git = context
            .program("git")
            .run_by(self.user.as_deref())
            .env("GIT_TERMINAL_PROMPT", "0")
            .env("GIT_OPTIONAL_LOCKS", "0");
        if !self.identity.is_empty() {
            let keys = self
                .identity
                .iter()
                .filter_map(|path| Some(format!(" -i {}", shlex::try_quote(path.to_str()?).ok()?)));
            git = git.env(
                "GIT_SSH_COMMAND",
                format!("ssh -o BatchMode=yes -o IdentitiesOnly=yes{}", keys.collect::<String>()),
            );
        }
        if let Some(user) = &self.https_user {
            // In the environment it is neither stored in the repository nor shown to other users.
            let pair = BASE64_STANDARD
                .encode(format!("{user}:{}", self.https_pass.as_deref().unwrap_or_default()));
            git = git
                .env("GIT_CONFIG_COUNT", "1")
                .env("GIT_CONFIG_KEY_0", format!("http.{}.extraHeader", self.name))
                .env("GIT_CONFIG_VALUE_0", format!("Authorization: Basic {pair}"));
        }
        git
    }

    /// Finds the commit for `rev`, which is a branch, a tag, `HEAD`, or a commit.
    pub fn resolve(&self, context: &Context, rev: &str) -> Result<Revision> {
        let listing =
            self.git(context).args(["ls-remote", "--symref", "--", &self.name]).output()?;
        let rows = || listing.lines().filter_map(|line| line.split_once('\t'));
        let find = |name: String| {
            rows()
                .find(|(commit, other)| *other == name && !commit.starts_with("ref:"))
                .map(|(commit, _)| commit.to_owned())
        };
        let default = rows().find_map(|(target, name)| {
            target.strip_prefix("ref: refs/heads/").filter(|_| name == rev)
        });
        let branch = default.unwrap_or(rev);
        if let Some(commit) = find(format!("refs/heads/{branch}")) {
            return Ok(Revision { commit, branch: Some(branch.into()), tag: None });
        }
        if let Some(commit) =
            find(format!("refs/tags/{rev}^{{}}")).or_else(|| find(format!("refs/tags/{rev}")))
        {
            return Ok(Revision { commit, branch: None, tag: Some(rev.into()) });
        }
        let is_commit = rev.len() >= 4 && rev.bytes().all(|digit| digit.is_ascii_hexdigit());
        let commit = is_commit.then(|| rev.to_lowercase()).or_else(|| find(rev.into()));
        Ok(Revision {
            commit: commit
                .ok_or_else(|| failure!("{} has no revision '{rev}'", redact(&self.name)))?,
            branch: None,
            tag: None,
        })
    }
}
