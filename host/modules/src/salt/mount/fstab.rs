//! The table of file systems, and the states that only edit it.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use hostctl_lowstate::{Result, fail, failure};
use hostctl_value::map;

use super::active::escaped;
use crate::arguments::{Commas, Filled, Line, Word, arguments, choice};
use crate::context::Context;
use crate::plan::Plan;
use crate::salt::disk::blkid;
use crate::salt::file::edit::terminated;
use crate::salt::file::write::Write;
use crate::state::{Reaction, State};

// The fields of an entry, in order. `auto` stands for the mount point or the device.
choice!(Field {
    Device = "device",
    Point = "name",
    Kind = "fstype",
    Options = "opts",
    Dump = "dump",
    Pass = "pass_num",
    Auto = "auto",
});

/// The kinds of file system whose device does not tell one entry from another.
const SHARE_DEVICES: &str = "btrfs ceph cgroup debugfs devtmpfs fusectl glusterfs nfs nfs4 none \
    proc securityfs sysfs tmpfs";

/// One line of the table.
pub struct Entry(pub [String; 6]);

impl Entry {
    pub fn new(
        device: &str,
        point: &Path,
        kind: &str,
        options: &[String],
        [dump, pass]: [i64; 2],
    ) -> Entry {
        let (point, options) = (escaped(&point.to_string_lossy()), escaped(&options.join(",")));
        Entry([escaped(device), point, kind.into(), options, dump.to_string(), pass.to_string()])
    }

    pub fn parse(line: &str) -> Option<Entry> {
        let mut words = Vec::from_iter(line.split_whitespace().map(String::from));
        if !(4..=6).contains(&words.len()) || words[0].starts_with('#') {
            return None;
        }
        words.resize(6, "0".into());
        words.try_into().ok().map(Entry)
    }

    pub fn field(&self, field: Field) -> &str {
        &self.0[field as usize]
    }

    fn agrees(&self, other: &Entry, field: Field) -> bool {
        match field {
            Field::Auto if SHARE_DEVICES.split(' ').any(|kind| kind == self.field(Field::Kind)) => {
                self.agrees(other, Field::Point)
            }
            Field::Auto => self.agrees(other, Field::Device),
            Field::Options => {
                let set = |entry| BTreeSet::from_iter(Entry::field(entry, field).split(','));
                set(self) == set(other)
            }
            _ => self.field(field) == other.field(field),
        }
    }

    fn line(&self) -> String {
        let [device, point, kind, options, dump, pass] = &self.0;
        format!("{device}\t\t{point}\t{kind}\t{options}\t{dump} {pass}\n")
    }
}

arguments! {
    /// The argument that names the table.
    pub struct Table { config: PathBuf = "/etc/fstab".into() }
}

/// A new text for the table.
pub struct Edit {
    /// Whether the entry is added, where otherwise it takes another's place.
    pub is_new: bool,
    text: String,
}

impl Table {
    pub fn entries(&self, context: &Context) -> Result<Vec<Entry>> {
        let text = context.files().read_text(&self.config)?.unwrap_or_default();
        Ok(text.lines().filter_map(Entry::parse).collect())
    }

    /// The edit that puts `entry` in place of those that agree with it in `keys`, if one is needed.
    pub fn with(&self, context: &Context, entry: &Entry, keys: &[Field]) -> Result<Option<Edit>> {
        use Field::*;
        let old = context.files().read_text(&self.config)?;
        let old = old.ok_or_else(|| failure!("there is no {}", self.config.display()))?;
        let agrees = |line: &str, keys: &[Field]| {
            Entry::parse(line)
                .is_some_and(|other| keys.iter().all(|key| entry.agrees(&other, *key)))
        };
        let is_equal = |line: &str| agrees(line, &[Device, Point, Kind, Options, Dump, Pass]);
        Ok(match old.lines().rfind(|line| agrees(line, keys)) {
            None => Some(Edit { is_new: true, text: terminated(&old) + &entry.line() }),
            Some(last) if is_equal(last) => None,
            Some(_) => {
                let rewrite = |line: &str| match agrees(line, keys) && !is_equal(line) {
                    true => entry.line(),
                    false => line.into(),
                };
                Some(Edit { is_new: false, text: old.split_inclusive('\n').map(rewrite).collect() })
            }
        })
    }

    /// The edit that removes the entries of a mount point, if it has any of this device.
    pub fn without(
        &self,
        context: &Context,
        point: &Path,
        device: Option<&str>,
    ) -> Result<Option<Edit>> {
        let old = context.files().read_text(&self.config)?.unwrap_or_default();
        let is_its = |entry: Entry| {
            entry.field(Field::Point) == escaped(&point.to_string_lossy())
                && device.is_none_or(|device| entry.field(Field::Device) == escaped(device))
        };
        let kept = old.split_inclusive('\n').filter(|line| !Entry::parse(line).is_some_and(is_its));
        let text: String = kept.collect();
        Ok((text != old).then_some(Edit { is_new: false, text }))
    }

    pub fn store(&self, context: &Context, edit: Edit) -> Result {
        Write::text(&self.config, edit.text).now(context)
    }
}

/// A device in the spelling that `mount_by` asks for: `device`, or a tag such as `uuid`.
fn spelt(context: &Context, device: &str, spelling: Option<&str>) -> Result<String> {
    let Some(tag) = spelling.map(str::to_uppercase) else { return Ok(device.into()) };
    if device.starts_with(&format!("{tag}=")) || (tag == "DEVICE" && device.starts_with('/')) {
        return Ok(device.into());
    }
    let found = blkid(context, Some(device))?;
    match found.first().filter(|_| found.len() == 1) {
        Some((path, _)) if tag == "DEVICE" => Ok(path.to_string()),
        Some((_, tags)) if let Some(value) = tags.get(&tag) => Ok(format!("{tag}={value}")),
        _ => fail!("{device} does not name one device that has a {tag}"),
    }
}

arguments! {
    /// The state `mount.fstab_present`.
    pub struct Present {
        name: Line,
        fs_file: Line,
        fs_vfstype: Word,
        fs_mntops: Commas<Line> = Commas(vec![Line("defaults".into())]),
        fs_freq: i64 = 0,
        fs_passno: i64 = 0,
        mount_by: Option<Filled>,
        mount: bool = true,
        match_on: Vec<Field> = vec![Field::Auto],
        not_change: bool,
    }
    with { table: Table }
    ignoring "fs_mount"
}

impl State for Present {
    fn check<'a>(&'a self, context: &'a Context) -> Result<Plan<'a>> {
        let point = PathBuf::from_iter(Path::new(&*self.fs_file));
        let device = spelt(context, &self.name, self.mount_by.as_deref())?;
        let options = Vec::from_iter(self.fs_mntops.0.iter().map(Line::to_string));
        let numbers = [self.fs_freq, self.fs_passno];
        let entry = Entry::new(&device, &point, &self.fs_vfstype, &options, numbers);
        let subject = format!("The entry for {}", point.display());
        let edit = self.table.with(context, &entry, &self.match_on)?;
        let Some(edit) = edit.filter(|edit| edit.is_new || !self.not_change) else {
            return Plan::unchanged(format_args!("{subject} is there"));
        };
        let mounts = edit.is_new && self.mount;
        let changes = map! { "persist" => if edit.is_new { "new" } else { "change" } };
        let plan = Plan::change(subject, "written", changes, |_| self.table.store(context, edit))?;
        Ok(plan.then(move |_| match mounts {
            true => context.program("mount").arg("--").arg(point).finish(),
            false => Ok(()),
        }))
    }

    const ON_WATCH: Option<Reaction<Self>> = Some(super::ignore_watch);
}

arguments! {
    /// The state `mount.fstab_absent`.
    pub struct Absent { name: Line, fs_file: Line, mount_by: Option<Filled> }
    with { table: Table }
}

impl State for Absent {
    fn check<'a>(&'a self, context: &'a Context) -> Result<Plan<'a>> {
        let point = PathBuf::from_iter(Path::new(&*self.fs_file));
        // A device that has gone has no tags, and its entry is then found by the mount point alone.
        let device = spelt(context, &self.name, self.mount_by.as_deref()).ok();
        let subject = format!("The entry for {}", point.display());
        let Some(edit) = self.table.without(context, &point, device.as_deref())? else {
            return Plan::unchanged(format_args!("{subject} is absent"));
        };
        let changes = map! { "persist" => "removed" };
        Plan::change(subject, "removed", changes, |_| self.table.store(context, edit))
    }

    const ON_WATCH: Option<Reaction<Self>> = Some(super::ignore_watch);
}
