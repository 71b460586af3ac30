//! `mount.mounted`.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use hostctl_data::regex::{Flags, Regex};
use hostctl_lowstate::{Outcome, Result, fail};
use hostctl_value::{Map, Value};

use super::active::{self, Active, Mounting, real};
use super::fstab::{Entry, Field, Table};
use super::history;
use crate::arguments::{Commas, Filled, Line, Word, arguments};
use crate::context::Context;
use crate::plan::Plan;
use crate::salt::disk::blkid;
use crate::salt::file::edit::finds;
use crate::state::{Reaction, State};

/// The options that the kernel does not show.
const UNSEEN: &str = "_netdev auto backup-volfile-servers bg bind defaults delay_connect intr loop \
    nobootwait nofail nointr nonempty reconnect soft transform_symlinks users";
/// The options that the kernel does not show, whatever value they are given.
const UNSEEN_KEYS: &str =
    "actimeo comment credentials direct-io-mode password port retry secretfile";

arguments! {
    /// The state `mount.mounted`.
    pub struct Mounted {
        name: PathBuf,
        device: Filled<Line>,
        fstype: Word,
        mkmnt: bool,
        opts: Commas<Line> = Commas(vec![Line("defaults".into())]),
        dump: i64 = 0,
        pass_num: i64 = 0,
        persist: bool = true,
        mount: bool = true,
        user: Option<Filled>,
        match_on: Vec<Field> = vec![Field::Auto],
        device_name_regex: Vec<String>,
        extra_mount_invisible_options: Vec<String>,
        extra_mount_invisible_keys: Vec<String>,
        extra_mount_ignore_fs_keys: Map,
        extra_mount_translate_options: Map,
        hidden_opts: Commas<String>,
        bind_mount_copy_active_opts: bool = true,
    }
    with { table: Table }
}

/// What brings a mount point to the state that is wanted.
#[derive(Clone, Copy, PartialEq)]
enum Step {
    Mount,
    Remount,
    /// Another device is mounted there.
    Replace,
    /// The mount point is made, and nothing is mounted.
    MakePoint,
}

impl Mounted {
    fn mounting(&self, options: Vec<String>) -> Mounting<'_> {
        let (point, user) = (&self.name, self.user.as_deref());
        Mounting { point, device: &self.device, kind: &self.fstype, options, user }
    }

    fn own_options(&self) -> Vec<String> {
        self.opts.0.iter().map(Line::to_string).filter(|option| option != "remount").collect()
    }

    fn is_bind(&self) -> bool {
        self.device.starts_with('/') && self.opts.0.iter().any(|option| &**option == "bind")
    }

    /// The mount that holds the source of a bind mount. As in Salt, only a disk's is looked for
    /// above the source itself.
    fn bound_from(&self, context: &Context, now: &Active) -> Result<Option<Active>> {
        let depth = if now.device.starts_with('/') { usize::MAX } else { 1 };
        let mut above = Path::new(&*self.device).ancestors().take(depth).filter(|_| self.is_bind());
        above.find_map(|folder| active::at(context, folder).transpose()).transpose()
    }

    /// An option as the kernel would show it, or `None` if it would not.
    fn as_shown(&self, context: &Context, option: &str) -> Result<Option<String>> {
        let translated = self.extra_mount_translate_options.text(option).unwrap_or(match option {
            "tcp" => "proto=tcp",
            "udp" => "proto=udp",
            other => other,
        });
        let (key, value) = translated.split_once('=').unwrap_or((translated, ""));
        let of_kind = self.extra_mount_ignore_fs_keys.get(&self.fstype);
        let is_unseen = UNSEEN.split(' ').any(|name| name == translated)
            || UNSEEN_KEYS.split(' ').any(|name| name == key)
            || self
                .hidden_opts
                .0
                .iter()
                .chain(&self.extra_mount_invisible_options)
                .any(|name| name == translated)
            || self.extra_mount_invisible_keys.iter().any(|name| name == key)
            || of_kind.is_some_and(|keys| keys.one_or_many().contains(&Value::from(key)))
            || (&*self.fstype, key) == ("ramfs", "size");
        let id = |database| {
            let id = context.accounts().id(database, value)?;
            Result::Ok(id.map_or(translated.into(), |id| format!("{key}={id}")))
        };
        Ok(Some(match key {
            _ if is_unseen => return Ok(None),
            "user" if &*self.fstype == "cifs" => format!("username={value}"),
            "uid" => id("passwd")?,
            "gid" => id("group")?,
            _ => translated.into(),
        }))
    }

    fn has_options(&self, context: &Context, now: &Active, options: &[String]) -> Result<bool> {
        if history::recall(context, &self.name).iter().any(|old| !options.contains(old)) {
            return Ok(false);
        }
        // A file system with a size shows its options in other units. As in Salt, it is mounted
        // again only for one that was dropped or changed.
        if now.shared_options.iter().any(|option| option.starts_with("size=")) {
            return Ok(true);
        }
        for option in options {
            if let Some(shown) = self.as_shown(context, option)?
                && !now.options.contains(&shown)
                && !now.shared_options.contains(&shown)
            {
                return Ok(false);
            }
        }
        Ok(true)
    }

    fn has_device(&self, context: &Context, now: &Active, source: Option<&Active>) -> Result<bool> {
        let wanted: Vec<String> = match (source, self.device.split_once(['=', '#'])) {
            _ if self.is_bind() && !now.device.starts_with('/') => return Ok(true),
            (Some(source), _) => vec![source.device.clone()],
            (None, Some((tag, _)))
                if ["UUID", "LABEL", "PARTUUID", "PARTLABEL"].contains(&&*tag.to_uppercase()) =>
            {
                let found = blkid(context, Some(&self.device))?;
                if found.is_empty() {
                    fail!("there is no device with {}", &*self.device);
                }
                found.keys().map(Value::to_string).collect()
            }
            // FUSE's old spelling, `sshfs#host:path`.
            (None, Some((_, rest))) if self.device.contains('#') => vec![rest.into()],
            _ => vec![self.device.to_string()],
        };
        let mounted = [now.device.replace("\\040", " "), now.origin(context)];
        for (name, pattern) in mounted
            .iter()
            .flat_map(|name| self.device_name_regex.iter().map(move |pattern| (name, pattern)))
        {
            if finds(&Regex::new(&format!("^(?:{pattern})"), Flags::default())?, name)? {
                return Ok(true);
            }
        }
        let resolved =
            |name: &String| if name.starts_with('/') { real(context, name) } else { name.into() };
        Ok(wanted
            .iter()
            .any(|wanted| mounted.iter().any(|name| resolved(name) == resolved(wanted))))
    }

    fn take(&self, context: &Context, step: Step, mounting: &Mounting) -> Result {
        // These cannot change their options while they are mounted.
        let is_fixed = ["nfs", "cvfs"].contains(&&*self.fstype) || self.fstype.starts_with("fuse");
        let unmount = |is_lazy| active::unmount(context, &self.name, mounting.user, is_lazy);
        match step {
            Step::MakePoint => return mounting.make_point(context),
            Step::Remount if !is_fixed => return mounting.mount(context, true),
            Step::Remount => unmount(false).or_else(|_| unmount(true))?,
            Step::Replace => unmount(false)?,
            Step::Mount if self.mkmnt => mounting.make_point(context)?,
            Step::Mount if !context.files().exists(&self.name) => {
                fail!("there is no directory {}; 'mkmnt' would make it", self.name.display())
            }
            Step::Mount => {}
        }
        mounting.mount(context, false)
    }

    fn remount<'a>(&'a self, context: &'a Context) -> Result<Plan<'a>> {
        Plan::change(self.name.display(), "mounted again", Map::new(), |_| {
            let is_mounted = active::at(context, &real(context, &self.name))?.is_some();
            self.mounting(self.own_options()).mount(context, is_mounted)
        })
    }
}

impl State for Mounted {
    fn check<'a>(&'a self, context: &'a Context) -> Result<Plan<'a>> {
        let now = active::at(context, &real(context, &self.name))?;
        let source = now.as_ref().map(|now| self.bound_from(context, now)).transpose()?.flatten();
        let mut options = self.own_options();
        if let Some(source) = source.as_ref().filter(|_| self.bind_mount_copy_active_opts) {
            let all = options.iter().chain(&source.options).chain(&source.shared_options);
            options = BTreeSet::from_iter(all.cloned()).into_iter().collect();
        }
        let step = match &now {
            None if self.mount => Some(Step::Mount),
            None => (self.mkmnt && !context.files().exists(&self.name)).then_some(Step::MakePoint),
            Some(_) if !self.mount => None,
            Some(now) if !self.has_device(context, now, source.as_ref())? => Some(Step::Replace),
            Some(now) => (!self.has_options(context, now, &options)?).then_some(Step::Remount),
        };
        let numbers = [self.dump, self.pass_num];
        let entry = Entry::new(&self.device, &self.name, &self.fstype, &options, numbers);
        let edit =
            if self.persist { self.table.with(context, &entry, &self.match_on)? } else { None };
        let mounting = self.mounting(options);
        let record = move |options: &[String]| match self.persist && self.mount {
            true => history::record(context, &self.name, options),
            false => Ok(()),
        };
        if step.is_none() && edit.is_none() {
            if !context.is_preview {
                record(&mounting.options)?;
            }
            return Plan::unchanged(format_args!("{} is as wanted", self.name.display()));
        }
        let mut changes = Map::new();
        changes.extend(match step {
            Some(Step::Remount) => Some(("umount", "Mounted again, since its options changed")),
            Some(Step::Replace) => Some(("umount", "Unmounted, since it had another device")),
            _ => None,
        });
        changes
            .extend(matches!(step, Some(Step::Mount | Step::Replace)).then_some(("mount", true)));
        changes.extend(
            edit.as_ref().map(|edit| ("persist", if edit.is_new { "new" } else { "update" })),
        );
        Plan::change(self.name.display(), "set up", changes, move |outcome: &mut Outcome| {
            if let Err(failure) = step.map_or(Ok(()), |step| self.take(context, step, &mounting)) {
                // A failure after the unmount has still changed the machine.
                if now.is_none() || active::at(context, &real(context, &self.name))?.is_some() {
                    return Err(failure);
                }
                outcome.changes.retain(|key, _| key.as_str() == Some("umount"));
                outcome.mark_failed(failure);
                return Ok(());
            }
            let stored = edit.map_or(Ok(()), |edit| self.table.store(context, edit));
            let recorded = stored.and_then(|()| record(&mounting.options));
            recorded.unwrap_or_else(|failure| outcome.mark_failed(failure));
            Ok(())
        })
    }

    const ON_WATCH: Option<Reaction<Self>> = Some(Self::remount);
}
