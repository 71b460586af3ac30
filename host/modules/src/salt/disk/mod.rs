//! The `disk` module. The states on block devices are in `blockdev`.

use hostctl_lowstate::{Result, Returned, fail};
use hostctl_system::processes::split_words;
use hostctl_value::{Map, Value};

use crate::arguments::{Arguments, Filled, Word, arguments};
use crate::context::Context;
use crate::function::{command, probe};
use crate::module::Module;
use crate::signature::Bound;

pub const MODULE: Module = Module {
    functions: &[
        probe("disk.blkid", "device=None, token=None", |context, arguments| {
            let wanted = arguments["device"].as_str().or(arguments["token"].as_str());
            Ok(blkid(context, wanted)?.into())
        }),
        command(
            "disk.format",
            "device, fs_type='ext4', inode_size=None, lazy_itable_init=None, fat=None, force=False",
            |context, arguments| {
                let device = arguments.get::<Word>("device")?;
                Format::read(&arguments.named)?.apply(context, &device).map(|()| true.into())
            },
        ),
        probe("disk.inodeusage", "args=None", |context, arguments| {
            Ok(df(context, &arguments, "-iP", ["inodes", "used", "free", "use"])?.into())
        }),
        probe("disk.percent", "args=None", percent),
        probe("disk.usage", "args=None", |context, arguments| {
            Ok(df(context, &arguments, "-P", SIZES)?.into())
        }),
    ],
    ..Module::EMPTY
};

const SIZES: [&str; 4] = ["1K-blocks", "used", "available", "capacity"];

/// The tags of each device, or of those that `wanted` names by path or as `TAG=VALUE`.
pub fn blkid(context: &Context, wanted: Option<&str>) -> Result<Map> {
    let blkid = context.program("blkid");
    let listing = match wanted {
        Some(token) if !token.starts_with('/') => blkid.args(["-t", token]),
        path => blkid.args(path),
    };
    let parse = |line: &str| {
        let (device, tags) = line.split_once(": ")?;
        let tags: Map = split_words(tags)?.iter().filter_map(|tag| tag.split_once('=')).collect();
        Some((device.to_owned(), tags))
    };
    Ok(listing.run()?.stdout.lines().filter_map(parse).collect())
}

/// The rows of `df`, by mount point. `columns` names the four that hold numbers.
fn df(context: &Context, arguments: &Bound, layout: &str, columns: [&str; 4]) -> Result<Map> {
    let letters = arguments.get::<Option<Filled>>("args")?;
    if letters
        .as_ref()
        .is_some_and(|letters| letters.contains(|next| !"aBhHiklPtTxv".contains(next)))
    {
        fail!("'args' must be letters that are flags of df");
    }
    let df =
        context.program("df").arg(layout).args(letters.map(|letters| format!("-{}", &*letters)));
    let parse = |line: &str| {
        let words = Vec::from_iter(line.split_whitespace());
        // The names on either side of the numbers may have spaces.
        let share = (4..words.len()).find(|at| words[*at].ends_with('%') || words[*at] == "-")?;
        let mut row: Map = columns.into_iter().zip(words[share - 3..].iter().copied()).collect();
        row.insert("filesystem", words[..share - 3].join(" "));
        Some((words[share + 1..].join(" "), row))
    };
    Ok(df.run()?.stdout.lines().skip(1).filter_map(parse).collect())
}

fn percent(context: &Context, mut arguments: Bound) -> Result<Returned> {
    let point = arguments.named.insert("args", Value::Null).filter(Value::is_truthy);
    let rows = df(context, &arguments, "-P", SIZES)?;
    let all: Map =
        rows.iter().map(|(point, row)| (point.clone(), row.get("capacity").cloned())).collect();
    Ok(match point {
        Some(point) => all.get_key(&point).cloned().unwrap_or(Map::new().into()).into(),
        None => all.into(),
    })
}

arguments! {
    /// The arguments that say how a device is formatted.
    pub struct Format {
        fs_type: Word = Word("ext4".into()),
        force: bool,
        inode_size: Option<u32>,
        lazy_itable_init: Option<u32>,
        fat: Option<u32>,
    }
}

impl Format {
    pub fn apply(&self, context: &Context, device: &str) -> Result {
        let mkfs = context.program("mkfs").args(["-t", &self.fs_type]);
        let mkfs = match &*self.fs_type {
            "xfs" => {
                let size = self.inode_size.map(|size| format!("size={size}"));
                mkfs.option("-i", size).flag("-f", self.force)
            }
            kind if kind.starts_with("ext") => {
                let lazily = self.lazy_itable_init.map(|on| format!("lazy_itable_init={on}"));
                mkfs.option("-i", self.inode_size).option("-E", lazily).flag("-F", self.force)
            }
            kind if kind.ends_with("fat") => mkfs.option("-F", self.fat),
            _ => mkfs,
        };
        mkfs.arg(device).finish()?;
        context.program("sync").finish()
    }
}
