//! Gives a file its content, owner and mode. Every state that writes a file ends here.

use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

use hostctl_lowstate::{Outcome, PathContext, Result, fail, failure};
use hostctl_system::files::{
    Access, Attributes, Content, InPlace, Links, Mode, Place, Staging, to_bytes,
};
use hostctl_system::processes::split_words;
use hostctl_value::{Map, Value};

use crate::arguments::{Argument, arguments};
use crate::context::Context;
use crate::plan::Plan;

const HIDDEN: &str = "<show_changes=False>";

/// Where the old content goes.
#[derive(Clone, Default)]
pub enum Backup {
    #[default]
    Nowhere,
    /// Beside the file, with this added to its name.
    Suffix(String),
    /// Under `file_backup` in the `cachedir`.
    Cache,
}

impl Argument for Backup {
    const WANTED: &str = "a suffix such as '.bak', or false";

    fn read(value: &Value) -> Option<Backup> {
        let suffix = String::read(value).filter(|suffix| !suffix.contains('/'))?;
        Some(if value.is_truthy() { Backup::Suffix(suffix) } else { Backup::Nowhere })
    }
}

arguments! {
    /// The arguments that the states which write whole files share.
    #[derive(Clone)]
    pub struct WriteOptions {
        show_changes | show_diff: bool = true,
        new_file_diff: bool,
        backup: Option<String>,
        check_cmd: Option<String>,
        tmp_dir: Option<PathBuf>,
        tmp_ext: String = String::new(),
    }
}

/// How new content gets into a file that exists. Each state does as Salt's does.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Method {
    /// A whole new file takes the old one's place.
    Replace,
    /// The file itself is written, and so keeps its hard links and its open writers.
    Overwrite,
    /// As `Overwrite`, but only the content from this offset on is written, at the file's end.
    Append(usize),
}

/// One file as it is to be, and how to write it.
pub struct Write {
    pub path: PathBuf,
    /// The new content. With `None`, a file keeps what it has, and a new one is empty.
    pub content: Option<Content>,
    pub access: Access,
    pub links: Links,
    pub makedirs: bool,
    pub dir_mode: Option<Mode>,
    /// Whether a directory in the way is removed.
    pub replaces_directory: bool,
    pub method: Method,
    pub backup: Backup,
    pub options: WriteOptions,
}

impl Write {
    pub fn new(path: impl Into<PathBuf>, content: impl Into<Option<Content>>) -> Write {
        Write {
            path: path.into(),
            content: content.into(),
            access: Access::default(),
            links: Links::Follow,
            makedirs: false,
            dir_mode: None,
            replaces_directory: false,
            method: Method::Replace,
            backup: Backup::Nowhere,
            options: WriteOptions {
                show_changes: true,
                new_file_diff: false,
                backup: None,
                check_cmd: None,
                tmp_dir: None,
                tmp_ext: String::new(),
            },
        }
    }

    /// A write of text that may hold the stray bytes of the file that it was read from.
    pub fn text(path: impl Into<PathBuf>, text: String) -> Write {
        Write::new(path, Content::Bytes(to_bytes(&text)))
    }

    /// Applies a state's options, with its `backup` or else the `backup_mode` setting.
    pub fn with(self, context: &Context, options: &WriteOptions) -> Write {
        let configured = context.run.settings.opts.text("backup_mode");
        let wanted = options.backup.as_deref().filter(|mode| !mode.is_empty()).or(configured);
        let backup =
            if matches!(wanted, Some("minion" | "both")) { Backup::Cache } else { Backup::Nowhere };
        Write { backup, options: options.clone(), ..self }
    }

    pub fn in_place(self) -> Write {
        Write { method: Method::Overwrite, ..self }
    }

    pub fn showing(mut self, show_changes: bool) -> Write {
        self.options.show_changes = show_changes;
        self
    }

    pub fn plan<'a>(mut self, context: &'a Context) -> Result<Plan<'a>> {
        let subject = format!("File {}", self.path.display());
        let place = context.files().existing(&self.path, self.links)?;
        if place.as_ref().is_some_and(Place::is_folder) && !self.replaces_directory {
            fail!("{} is a directory", self.path.display());
        }
        let is_kept =
            |place: &Place| !place.is_folder() && (!place.is_link() || self.content.is_none());
        let old = place.filter(is_kept);
        let (mut changes, is_blank) = (Map::new(), old.is_none() && self.content.is_none());
        if let (Some(old), Some(new)) = (&old, &self.content) {
            let old = Content::File(old.open()?);
            if old.equals(new).or_cannot("read", &self.path)? {
                self.content = None;
            } else {
                changes.insert("diff", self.diff(&old)?);
            }
        } else if old.is_none() {
            self.content.get_or_insert(Content::Bytes(vec![]));
            let diff = self
                .options
                .new_file_diff
                .then(|| self.diff(&Content::Bytes(vec![])))
                .transpose()?;
            changes.insert("diff", diff.as_deref().unwrap_or("New file"));
            changes.extend(
                context.is_preview.then(|| ("newfile", self.path.to_string_lossy().into_owned())),
            );
        }
        changes
            .extend(self.access.lacking(context.files(), old.as_ref().and_then(Place::metadata))?);
        if changes.is_empty() {
            return Plan::unchanged(format_args!("{subject} is up to date"));
        }
        let done = if old.is_some() { "updated" } else { "created" };
        let is_new = old.is_none();
        Plan::change(subject, done, changes, move |outcome| {
            self.make(context)?;
            if is_new && let Ok(file) = context.files().metadata(&self.path, Links::Follow) {
                outcome.changes.insert("mode", Mode(file.mode() & 0o7777).to_string());
            }
            outcome
                .changes
                .extend(is_blank.then(|| ("new", format!("file {} created", self.path.display()))));
            Ok(())
        })
    }

    /// Plans and applies the write at once, for a state that writes a file as one part of its
    /// change.
    pub fn now(self, context: &Context) -> Result {
        match self.plan(context)?.apply() {
            Outcome { result: Some(false), comment, .. } => fail!("{comment}"),
            _ => Ok(()),
        }
    }

    fn diff(&self, old: &Content) -> Result<String> {
        let new = self.content.as_ref().filter(|_| self.options.show_changes);
        new.map_or(Ok(HIDDEN.into()), |new| old.diff(new).or_cannot("read", &self.path))
    }

    fn make(&self, context: &Context) -> Result {
        let attributes = self.access.resolve(context.files())?;
        let parents = self.makedirs.then(|| attributes.for_parents(self.dir_mode));
        let target = context.files().with_parents(&self.path, self.links, parents)?;
        let checker = self.options.check_cmd.as_ref().filter(|command| !command.is_empty());
        let kept;
        let content = match (&self.content, checker) {
            (Some(content), _) => content,
            // As in Salt, the checker also sees a file that only gets a new owner or mode.
            (None, Some(_)) if target.is_file() => {
                kept = Content::File(target.open()?);
                &kept
            }
            (None, _) => return target.set(attributes),
        };
        if self.method != Method::Replace
            && let Some(file) = InPlace::open(&target)
        {
            self.keep_old(context, &target)?;
            let bytes = content.bytes().or_cannot("read", &self.path)?;
            let written = match self.method {
                Method::Append(offset) => file.append(&bytes[offset..]),
                _ => file.overwrite(&bytes),
            };
            return written.or_cannot("write", &self.path);
        }
        // A file that replaces a link is no more open than the one that the link led to.
        let led_to = target
            .is_link()
            .then(|| target.clone().follow().ok()?.filter(Place::is_file))
            .flatten();
        let attributes = attributes.or(led_to
            .as_ref()
            .and_then(Place::metadata)
            .map(Attributes::of)
            .unwrap_or_default());
        let staging = Staging::beside(context.files(), &target)?;
        let new = staging.prepare(
            context.files(),
            &target,
            &self.options.tmp_ext,
            content,
            attributes,
        )?;
        if let Some(command) = checker {
            let exposed = self
                .options
                .tmp_dir
                .as_ref()
                .map(|folder| Staging::expose(context.files(), &new, folder))
                .transpose()?;
            // The checker may drop its privileges, and the file has its final mode by now.
            staging.folder().set(Attributes { mode: Some(0o711), ..Attributes::default() })?;
            self.run_check(context, command, &exposed.as_ref().map_or(&new, Staging::folder).path)?;
        }
        if self.content.is_none() {
            return target.set(attributes);
        }
        if target.is_file() {
            self.keep_old(context, &target)?;
        }
        staging.commit(&new, &target)
    }

    fn run_check(&self, context: &Context, command: &str, file: &Path) -> Result {
        let words = split_words(command).unwrap_or_default();
        let (program, arguments) =
            words.split_first().ok_or_else(|| failure!("'check_cmd' has an unclosed quote"))?;
        let checked = context.program(program).args(arguments).arg(file).run()?;
        if checked.status == 0 {
            return Ok(());
        }
        // A checker quotes the lines that it dislikes.
        let said = if self.options.show_changes {
            checked.stdout + &checked.stderr
        } else {
            HIDDEN.into()
        };
        fail!("check_cmd refused the new content of {}\n{}", self.path.display(), said.trim())
    }

    fn keep_old(&self, context: &Context, old: &Place) -> Result {
        let mut name = old.name.clone();
        let copy = match &self.backup {
            Backup::Nowhere => return Ok(()),
            Backup::Suffix(suffix) => {
                name.push(suffix);
                old.sibling(name)?
            }
            Backup::Cache => {
                name.push(
                    jiff::ZonedDateTime::now().strftime("_%a_%b_%d_%H:%M:%S_%6f_%Y").to_string(),
                );
                let cache = context
                    .run
                    .settings
                    .path("cachedir", "/var/cache/salt/minion")
                    .join("file_backup");
                let path = cache
                    .join(old.path.strip_prefix("/").unwrap_or(&old.path))
                    .with_file_name(name);
                context.files().with_parents(&path, Links::Keep, Some(Attributes::default()))?
            }
        };
        let staging = Staging::beside(context.files(), &copy)?;
        let new = staging.prepare(
            context.files(),
            old,
            "",
            &Content::File(old.open()?),
            Attributes::default(),
        )?;
        staging.commit(&new, &copy)
    }
}

/// The `dir_mode` of a file's state. A false value asks for the usual mode of a directory, where
/// leaving it out asks for one that follows the file's.
#[derive(Clone, Copy)]
pub struct ParentMode(Option<Mode>);

impl Argument for ParentMode {
    const WANTED: &str = Mode::WANTED;

    fn read(value: &Value) -> Option<Self> {
        if value.is_truthy() {
            Mode::read(value).map(Some).map(ParentMode)
        } else {
            Some(ParentMode(None))
        }
    }
}

impl ParentMode {
    pub fn on(self, context: &Context) -> Mode {
        self.0.unwrap_or(Mode(0o777 & !context.files().umask()))
    }
}
