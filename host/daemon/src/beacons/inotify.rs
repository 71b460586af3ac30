//! The beacon `inotify`.

use std::collections::HashMap;
use std::mem::MaybeUninit;
use std::os::fd::OwnedFd;
use std::path::{Path, PathBuf};

use hostctl_data::glob;
use hostctl_data::regex::{Flags, Regex};
use hostctl_lowstate::{Failure, Result, failure};
use hostctl_value::{Map, Value, map};
use rustix::fs::inotify::{self, CreateFlags, ReadFlags, WatchFlags};

use super::{Poll, section};

/// The name of each of the kernel's bits, from the lowest.
const CHANGES: [&str; 16] = [
    "access",
    "modify",
    "attrib",
    "close_write",
    "close_nowrite",
    "open",
    "moved_from",
    "moved_to",
    "create",
    "delete",
    "delete_self",
    "move_self",
    "",
    "unmount",
    "q_overflow",
    "ignored",
];
/// The most events of one poll. The kernel keeps the rest for the next.
const MAX_EVENTS: usize = 1000;

/// One path of the config.
struct Rule {
    path: PathBuf,
    mask: WatchFlags,
    config: Map,
}

struct Watcher {
    kernel: OwnedFd,
    rules: Vec<Rule>,
    /// Each watch's path, and the index of its rule.
    watches: HashMap<i32, (PathBuf, usize)>,
    coalesces: bool,
}

impl Rule {
    fn read((path, config): (&Value, &Value)) -> Result<Rule> {
        let (config, usual) = (
            config.as_map().cloned().unwrap_or_default(),
            vec!["create", "delete", "modify"].into(),
        );
        let bit = |name: &Value| {
            let place = CHANGES.iter().position(|known| Some(*known) == name.as_str());
            place
                .map(|place| WatchFlags::from_bits_truncate(1 << place))
                .ok_or_else(|| failure!("'{name}' is no kind of change"))
        };
        let mask = config
            .get("mask")
            .unwrap_or(&usual)
            .one_or_many()
            .iter()
            .map(bit)
            .collect::<Result<_>>()?;
        Ok(Rule { path: path.to_string().into(), mask, config })
    }

    fn excludes(&self, path: &str) -> bool {
        self.config.get("exclude").and_then(Value::as_list).into_iter().flatten().any(|rule| {
            let (pattern, options) =
                rule.as_map().and_then(Map::first).unwrap_or((rule, &Value::Null));
            let pattern = pattern.to_string();
            if options.get("regex").is_some_and(Value::is_truthy) {
                let found =
                    Regex::new(&pattern, Flags::default()).and_then(|regex| regex.search(path, 0));
                return found.is_ok_and(|found| found.is_some());
            }
            if pattern.contains('*') {
                glob::matches(&pattern, path)
            } else {
                path.starts_with(&pattern)
            }
        })
    }
}

impl Watcher {
    fn watch(&mut self, path: &Path, index: usize) {
        let rule = &self.rules[index];
        let mask =
            if rule.config.flag("auto_add") { rule.mask | WatchFlags::CREATE } else { rule.mask };
        match inotify::add_watch(&self.kernel, path, mask) {
            Ok(number) => _ = self.watches.insert(number, (path.into(), index)),
            Err(rustix::io::Errno::NOENT) => return,
            Err(cause) => return tracing::debug!("cannot watch {}: {cause}", path.display()),
        }
        let inside = rule
            .config
            .flag("recurse")
            .then(|| path.read_dir())
            .into_iter()
            .flatten()
            .flatten()
            .flatten();
        for folder in
            Vec::from_iter(inside.filter(|entry| entry.file_type().is_ok_and(|kind| kind.is_dir())))
        {
            self.watch(&folder.path(), index);
        }
    }

    fn read(&self) -> Vec<(i32, ReadFlags, Option<String>)> {
        let mut buffer = [MaybeUninit::uninit(); 4096];
        let (mut reader, mut all) = (inotify::Reader::new(&self.kernel, &mut buffer), Vec::new());
        while (all.len() < MAX_EVENTS || !reader.is_buffer_empty())
            && let Ok(event) = reader.next()
        {
            all.push((
                event.wd(),
                event.events(),
                event.file_name().map(|name| name.to_string_lossy().into()),
            ));
        }
        all
    }

    fn poll(&mut self) -> Vec<Map> {
        let mut events = Vec::new();
        for (number, flags, name) in self.read() {
            let Some((watched, index)) = self.watches.get(&number).cloned() else { continue };
            let (path, rule) =
                (name.map_or(watched.clone(), |name| watched.join(name)), &self.rules[index]);
            let (shown, is_folder) = (path.to_string_lossy(), flags.contains(ReadFlags::ISDIR));
            let change =
                CHANGES.get(flags.bits().trailing_zeros() as usize).unwrap_or(&"").to_uppercase();
            let change = format!("IN_{change}{}", if is_folder { "|IN_ISDIR" } else { "" });
            let event = map! { "tag" => &*watched.to_string_lossy(), "path" => &*shown, "change" => change };
            let is_wanted =
                flags.bits() & rule.mask.bits() != 0 || flags.contains(ReadFlags::IGNORED);
            if is_wanted && !rule.excludes(&shown) && !(self.coalesces && events.contains(&event)) {
                events.push(event);
            }
            if flags.contains(ReadFlags::IGNORED) {
                self.watches.remove(&number);
            } else if is_folder && flags.contains(ReadFlags::CREATE) && rule.config.flag("auto_add")
            {
                self.watch(&path, index);
            }
        }
        // A path may appear later, or be replaced.
        for index in 0..self.rules.len() {
            let path = self.rules[index].path.clone();
            if !self.watches.values().any(|(watched, _)| *watched == path) {
                self.watch(&path, index);
            }
        }
        events
    }
}

pub fn beacon(config: &Map) -> Result<Poll> {
    let mut watcher = Watcher {
        kernel: inotify::init(CreateFlags::CLOEXEC | CreateFlags::NONBLOCK)
            .map_err(Failure::new)?,
        rules: section(config, "files")?.iter().map(Rule::read).collect::<Result<_>>()?,
        watches: HashMap::new(),
        coalesces: config.flag("coalesce"),
    };
    watcher.poll();
    Ok(Box::new(move || Ok(watcher.poll())))
}
