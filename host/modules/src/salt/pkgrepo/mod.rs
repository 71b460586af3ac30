//! `pkgrepo.managed` and `pkgrepo.absent`.

mod apt;
mod dnf;
mod keys;
mod source_file;
mod source_line;

use std::path::{Path, PathBuf};

use hostctl_lowstate::{Result, fail, redact};
use hostctl_system::files::Links;
use hostctl_system::packages::{Family, Options};

use super::file::write::Write;
use super::pkg::options::refresh_lists;
use crate::arguments::{Line, Word, arguments, at_most_one};
use crate::ask::Ask;
use crate::context::Context;
use crate::module::Module;
use crate::plan::Plan;
use crate::sources::Source;
use crate::state::{State, state};

pub const MODULE: Module = Module {
    states: &[
        state::<Absent>("pkgrepo.absent").asking(&[Ask::Files(&["key_url"])]).named_by_url(),
        state::<Managed>("pkgrepo.managed").asking(&[Ask::Files(&["key_url"])]).named_by_url(),
    ],
    ..Module::EMPTY
};

/// The options that dnf's manual lists for a repository. Each goes into its section as it is given.
const DNF_OPTIONS: &str = "bandwidth baseurl cost countme deltarpm enabled_metadata enablegroups \
    exclude excludepkgs failovermethod fastestmirror gpgcakey gpgcheck gpgkey includepkgs ip_resolve \
    keepalive localpkg_gpgcheck max_parallel_downloads metadata_expire metalink minrate mirrorlist \
    module_hotfixes password pkg_gpgcheck priority proxy proxy_password proxy_username repo_gpgcheck retries \
    skip_if_unavailable sslcacert sslclientcert sslclientkey sslverify throttle timeout type url username";

/// The argument that lets zypper trust a new repository's keys.
const IMPORTS_KEYS: &str = "gpgautoimport";

arguments! {
    /// The arguments that `pkgrepo.managed` and `pkgrepo.absent` share.
    pub struct Repository {
        name: Line,
        humanname: Option<Line>,
        file: Option<PathBuf>,
        clean_file: bool,
        enabled: Option<bool>,
        disabled: Option<bool>,
        comments: Vec<Line>,
        refresh | refresh_db: bool = true,
        dist: Option<Word>,
        comps: Option<Line>,
        architectures: Option<Word>,
        ppa: Option<Word>,
        key_url: Option<Source>,
        key_text: Option<String>,
        keyid: Vec<Word>,
        keyserver: Option<Word>,
    }
    ignoring "allow_insecure_key aptkey"
}

type Parts<'a> = Vec<(String, Result<Plan<'a>>)>;

impl Repository {
    fn is_enabled(&self) -> bool {
        self.enabled.or(self.disabled.map(|disabled| !disabled)).unwrap_or(true)
    }

    fn plan<'a>(&'a self, context: &'a Context, is_wanted: bool) -> Result<Plan<'a>> {
        let family = context.packages()?.family;
        let parts = match family {
            Family::Apt => apt::parts(context, self, is_wanted)?,
            Family::Dnf | Family::Zypper => dnf::parts(context, self, is_wanted)?,
            Family::Apk | Family::Pacman => {
                fail!("only repositories of apt, dnf and zypper are supported")
            }
        };
        let plan = Plan::all(format_args!("Repository {}", redact(&self.name)), parts)?;
        Ok(plan.then(move |_| {
            context.packages()?.expire_lists();
            if family == Family::Apt && self.refresh {
                refresh_lists(context, Some(true), &Options::default())
            } else if family == Family::Zypper && is_wanted && context.extra.flag(IMPORTS_KEYS) {
                let zypper =
                    context.program("zypper").args(["--non-interactive", "--gpg-auto-import-keys"]);
                zypper.args(["refresh", "--", &self.name]).finish()
            } else {
                Ok(())
            }
        }))
    }
}

/// The files in a folder that have this extension, with their texts.
fn files_in(context: &Context, folder: &str, extension: &str) -> Result<Vec<(PathBuf, String)>> {
    let Some(folder) = context.files().existing(Path::new(folder), Links::Follow)? else {
        return Ok(vec![]);
    };
    let mut files = Vec::new();
    for child in folder.children()? {
        let path = Some(child?.path)
            .filter(|path| path.extension().is_some_and(|found| found == extension));
        files.extend(
            path.clone()
                .zip(path.map(|path| context.files().read_text(&path)).transpose()?.flatten()),
        );
    }
    Ok(files)
}

/// Plans the new text of a repository file. An emptied file is removed, unless it is apt's main
/// list. No diff is shown, since a repository may have a password.
fn rewrite<'a>(context: &'a Context, path: PathBuf, text: String) -> (String, Result<Plan<'a>>) {
    let key = path.display().to_string();
    if !text.trim().is_empty() || path == Path::new(apt::MAIN_LIST) {
        return (
            key,
            Write { makedirs: true, ..Write::text(path, text).showing(false) }.plan(context),
        );
    }
    let changes = hostctl_value::map! { "removed" => true };
    (
        key,
        Plan::change("It", "removed", changes, move |_| {
            context.files().with_parents(&path, Links::Keep, None)?.remove()
        }),
    )
}

arguments! {
    /// The state `pkgrepo.managed`.
    pub struct Managed {} with { repository: Repository }
}

impl State for Managed {
    fn takes(&self, argument: &str) -> bool {
        argument == IMPORTS_KEYS || DNF_OPTIONS.split(' ').any(|option| option == argument)
    }

    fn validate(&self, _: &Context) -> Result {
        let Repository { key_url, key_text, keyid, keyserver, enabled, disabled, .. } =
            &self.repository;
        if !keyid.is_empty() && keyserver.is_none() {
            fail!("'keyid' needs a 'keyserver'");
        }
        at_most_one(&[("key_url", key_url.is_some()), ("key_text", key_text.is_some())])?;
        at_most_one(&[("enabled", enabled.is_some()), ("disabled", disabled.is_some())])
    }

    fn check<'a>(&'a self, context: &'a Context) -> Result<Plan<'a>> {
        self.repository.plan(context, true)
    }
}

arguments! {
    /// The state `pkgrepo.absent`.
    pub struct Absent {} with { repository: Repository }
}

impl State for Absent {
    fn takes(&self, argument: &str) -> bool {
        DNF_OPTIONS.split(' ').any(|option| option == argument)
    }

    fn check<'a>(&'a self, context: &'a Context) -> Result<Plan<'a>> {
        self.repository.plan(context, false)
    }
}
