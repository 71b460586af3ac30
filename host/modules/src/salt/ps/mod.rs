//! The `ps` module: the machine's processes.

use std::os::unix::fs::MetadataExt;
use std::path::Path;

use hostctl_data::regex::{Flags, Regex};
use hostctl_lowstate::{Result, Returned, fail};
use hostctl_system::files::Links;
use hostctl_value::{Value, map};

use super::status::{fields, read};
use crate::context::Context;
use crate::function::{command, probe};
use crate::module::Module;
use crate::signature::Bound;

pub const MODULE: Module = Module {
    functions: &[
        probe("ps.get_pid_list", "", |context, _| Ok(all(context)?.into())),
        command("ps.kill_pid", "pid, signal=15", |context, arguments| {
            Ok(context.processes().signal(arguments.get("pid")?, arguments.get("signal")?)?.into())
        }),
        probe("ps.num_cpus", "", |context, _| Ok(context.grain("num_cpus")?.into())),
        // A command line may hold a password, which patterns could spell out.
        command(
            "ps.pgrep",
            "pattern, user=None, full=False, pattern_is_regex=False",
            |context, arguments| {
                Ok(Some(matching(context, &arguments)?).filter(|found| !found.is_empty()).into())
            },
        ),
        command("ps.pkill", "pattern, user=None, signal=15, full=False", pkill),
        probe("ps.total_physical_memory", "", |context, _| {
            let total = fields(context, "meminfo")?.into_iter().find(|(key, _)| key == "MemTotal");
            let kibibytes = total.and_then(|(_, text)| text.split(' ').next()?.parse::<i64>().ok());
            Ok(kibibytes.map(|kibibytes| kibibytes * 1024).into())
        }),
    ],
    ..Module::EMPTY
};

fn all(context: &Context) -> Result<Vec<u32>> {
    let names = context.files().names_in(Path::new("/proc"))?;
    let mut ids = Vec::from_iter(names.iter().filter_map(|name| name.to_str()?.parse().ok()));
    ids.sort_unstable();
    Ok(ids)
}

/// The processes whose name, or with `full` whose command line, has the pattern. This one is left out.
fn matching(context: &Context, arguments: &Bound) -> Result<Vec<u32>> {
    let pattern = arguments.text("pattern")?;
    if pattern.is_empty() {
        fail!("'pattern' is empty, and would match every process");
    }
    let is_regex = arguments.named.flag("pattern_is_regex");
    let regex = Regex::new(
        &if is_regex { pattern.into() } else { hostctl_data::regex::escape(pattern) },
        Flags::default(),
    )?;
    let user =
        arguments["user"].as_str().map(|user| context.accounts().id("passwd", user)).transpose()?;
    let matches = |id: &u32| {
        let owner = context
            .files()
            .metadata(format!("/proc/{id}").as_ref(), Links::Keep)
            .ok()
            .map(|folder| folder.uid());
        let text = read(
            context,
            &format!("{id}/{}", if arguments.flag("full") { "cmdline" } else { "comm" }),
        );
        *id != std::process::id()
            && user.is_none_or(|user| user == owner)
            && text.is_ok_and(|text| {
                regex
                    .search(text.replace('\0', " ").trim_end(), 0)
                    .is_ok_and(|found| found.is_some())
            })
    };
    Ok(all(context)?.into_iter().filter(matches).collect())
}

fn pkill(context: &Context, arguments: Bound) -> Result<Returned> {
    let mut killed = Vec::new();
    for id in matching(context, &arguments)? {
        killed.extend(context.processes().signal(id, arguments.get("signal")?)?.then_some(id));
    }
    Ok(if killed.is_empty() { Value::Null.into() } else { map! { "killed" => killed }.into() })
}
