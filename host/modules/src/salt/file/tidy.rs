//! `file.tidied` and `file.pruned`, which remove what is old or empty.

use std::fs::Metadata;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

use hostctl_data::regex::{Flags, Regex};
use hostctl_lowstate::{Failure, Result, fail, unsupported};
use hostctl_system::files::{Links, Place};
use hostctl_value::{Value, map};
use jiff::Timestamp;
use jiff::tz::TimeZone;

use super::edit::finds;
use crate::arguments::{Argument, Filled, arguments, choice};
use crate::context::Context;
use crate::plan::Plan;
use crate::state::State;

pub const DAY: i64 = 86_400;

/// Visits all that is under `folder`, each with its path by way of `path`. What is in a folder comes
/// before the folder, and no link is followed.
fn visit(folder: &Place, path: &Path, found: &mut dyn FnMut(&Place, &Path) -> Result) -> Result {
    for child in folder.children()? {
        let child = child?;
        let path = path.join(&child.name);
        visit(&child, &path, found)?;
        found(&child, &path)?;
    }
    Ok(())
}

/// A number of bytes, which may be written with a unit: `K` and `KiB` are 1024, and `KB` is 1000.
pub struct Size(u64);

impl Argument for Size {
    const WANTED: &str = "a size, such as 1000 or 10M";

    fn read(value: &Value) -> Option<Size> {
        let text = value.to_string().to_uppercase();
        let (number, unit) = text.split_at(text.find(char::is_alphabetic).unwrap_or(text.len()));
        let power = unit.chars().next().map_or(Some(0), |letter| "BKMGTPE".find(letter))?;
        let base = match unit.get(1..).unwrap_or_default() {
            "" | "IB" => 1024f64,
            "B" => 1000.0,
            _ => return None,
        };
        Some(Size((number.trim().parse::<f64>().ok()? * base.powi(power as i32)) as u64))
    }
}

choice!(Stamp { Accessed = "atime", Changed = "ctime", Modified = "mtime" });
choice!(Joining { Or = "or", And = "and" });
choice!(Measure { Age = "age", Size = "size" });

arguments! {
    /// The state `file.tidied`.
    pub struct Tidied {
        name: PathBuf,
        age: i64 = 0,
        size: Size = Size(0),
        matches: Option<Vec<String>>,
        exclude: Vec<String>,
        full_path_match: bool,
        rmdirs: bool,
        rmlinks: bool = true,
        followlinks: bool,
        time_comparison: Stamp = Stamp::Accessed,
        age_size_logical_operator: Joining = Joining::Or,
        age_size_only: Option<Filled<Measure>>,
    }
}

fn compiled(patterns: &[String]) -> Result<Vec<Regex>> {
    patterns
        .iter()
        .map(|pattern| Ok(Regex::new(&format!("^(?:{pattern})"), Flags::default())?))
        .collect()
}

impl Tidied {
    fn is_due(&self, file: &Metadata) -> Result<bool> {
        let seconds = [file.atime(), file.ctime(), file.mtime()][self.time_comparison as usize];
        let day = |time: Timestamp| time.to_zoned_datetime(TimeZone::system()).date();
        let age = day(Timestamp::now())
            .duration_since(day(Timestamp::from_second(seconds).map_err(Failure::new)?));
        let is_old = age.as_secs().abs() / DAY >= self.age;
        let is_large =
            if file.is_dir() || file.is_symlink() { 0 } else { file.len() } >= self.size.0;
        let may_go = if file.is_dir() { self.rmdirs } else { self.rmlinks || !file.is_symlink() };
        Ok(may_go
            && match (
                self.age_size_only.as_ref().map(|only| only.0),
                self.age_size_logical_operator,
            ) {
                (Some(Measure::Age), _) => is_old,
                (Some(Measure::Size), _) => is_large,
                (None, Joining::And) => is_old && is_large,
                (None, Joining::Or) => is_old || is_large,
            })
    }
}

impl State for Tidied {
    fn validate(&self, context: &Context) -> Result {
        if self.followlinks {
            unsupported!("'followlinks' is not supported");
        }
        // Salt takes each letter of a text for a pattern, and so a dot for everything.
        if ["matches", "exclude"]
            .iter()
            .any(|key| context.given(key).and_then(Value::as_str).is_some())
        {
            fail!("'matches' and 'exclude' must be lists");
        }
        compiled(self.matches.as_deref().unwrap_or_default()).and(compiled(&self.exclude)).map(drop)
    }

    fn check<'a>(&'a self, context: &'a Context) -> Result<Plan<'a>> {
        let Some(root) =
            context.files().existing(&self.name, Links::Follow)?.filter(Place::is_folder)
        else {
            fail!("{} is not a directory", self.name.display());
        };
        let wanted = compiled(self.matches.as_deref().unwrap_or(&[String::new()]))?;
        let (excluded, mut due) = (compiled(&self.exclude)?, Vec::new());
        visit(&root, &self.name, &mut |place, path| {
            let name =
                if self.full_path_match { path.as_os_str() } else { &place.name }.to_string_lossy();
            let has = |all: &[Regex]| {
                all.iter().try_fold(false, |found, each| Result::Ok(found || finds(each, &name)?))
            };
            if let Some(file) = place.metadata()
                && self.is_due(file)?
                && has(&wanted)?
                && !has(&excluded)?
            {
                due.push(path.to_owned());
            }
            Ok(())
        })?;
        if due.is_empty() {
            return Plan::unchanged(format_args!("{} is tidy", self.name.display()));
        }
        let changes = map! { "removed" => Value::from_iter(due.iter().map(|path| path.display().to_string())) };
        Plan::change(self.name.display(), "tidied", changes, move |_| {
            due.iter().try_for_each(|path| {
                context.files().existing(path, Links::Keep)?.map_or(Ok(()), |old| old.remove())
            })
        })
    }
}

arguments! {
    /// The state `file.pruned`.
    pub struct Pruned { name: PathBuf, recurse: bool, ignore_errors: bool, older_than: Option<Filled<i64>> }
}

/// What became of the folders that were to be removed.
#[derive(Default)]
pub struct Pruning {
    pub deleted: Vec<String>,
    /// Each path that is left, with the reason.
    pub errors: Vec<Vec<String>>,
}

impl Pruned {
    /// Removes the folder if it is empty, and with `recurse` first the empty ones in it.
    pub fn prune(&self, context: &Context) -> Result<Pruning> {
        let (root, mut done) =
            (context.files().with_parents(&self.name, Links::Keep, None)?, Pruning::default());
        let limit = self
            .older_than
            .as_ref()
            .map(|days| Timestamp::now().as_second() - days.0.saturating_mul(DAY));
        let mut remove = |place: &Place, path: &Path| {
            let is_old = |folder: &Metadata| limit.is_none_or(|limit| folder.mtime() < limit);
            // Removing what was in a folder has made it new.
            if context.files().is_dir(path) && place.refreshed()?.metadata().is_some_and(is_old) {
                match place.remove_empty() {
                    Ok(()) => done.deleted.push(path.display().to_string()),
                    Err(cause) => done.errors.push(vec![path.display().to_string(), cause.message]),
                }
            }
            Ok(())
        };
        if self.recurse || self.ignore_errors {
            visit(&root.clone().follow()?.unwrap_or(root.clone()), &self.name, &mut remove)?;
        }
        remove(&root, &self.name).map(|()| done)
    }
}

impl State for Pruned {
    fn check<'a>(&'a self, context: &'a Context) -> Result<Plan<'a>> {
        let name = self.name.display().to_string();
        if !context.files().is_dir(&self.name) {
            return Plan::unchanged(format_args!("There is no directory {name}"));
        }
        Plan::change(name.clone(), "pruned", map! { "deleted" => &name }, move |outcome| {
            let Pruning { mut deleted, errors } = self.prune(context)?;
            let is_deep = self.recurse || self.ignore_errors;
            deleted.sort();
            if errors.is_empty() && is_deep && deleted.is_empty() {
                outcome.changes = Default::default();
            } else if (errors.is_empty() || self.ignore_errors) && !deleted.is_empty() {
                outcome.changes.extend(is_deep.then_some(("deleted", deleted)));
            } else {
                outcome.changes = map! { "deleted" => deleted, "errors" => errors };
                outcome.mark_failed(format_args!("{name} is not empty, or not old enough"));
            }
            Ok(())
        })
    }
}
