//! The `status` module: how the machine is doing, as /proc tells it.

use hostctl_lowstate::{Failure, PathContext, Result, Returned};
use hostctl_system::files::to_text;
use hostctl_value::{Map, Value, map};
use jiff::{Timestamp, ZonedDateTime};

use crate::context::Context;
use crate::function::probe;
use crate::module::Module;
use crate::signature::Bound;

pub const MODULE: Module = Module {
    functions: &[
        probe("status.cpuinfo", "", |context, _| {
            let value = |(key, text): (String, String)| match &*key {
                "flags" => (key, text.split_whitespace().collect()),
                _ => (key, Value::from(text)),
            };
            Ok(Map::from_iter(fields(context, "cpuinfo")?.into_iter().map(value)).into())
        }),
        probe("status.diskusage", "*paths", diskusage),
        probe("status.loadavg", "", |context, _| {
            let averages =
                ["1-min", "5-min", "15-min"].into_iter().zip(numbers(context, "loadavg")?);
            Ok(Map::from_iter(averages.map(|(span, load)| (span, Value::Float(load)))).into())
        }),
        probe("status.meminfo", "", |context, _| {
            let amount = |text: &str| {
                Map::from_iter(["value", "unit"].into_iter().zip(text.split_whitespace()))
            };
            Ok(Map::from_iter(
                fields(context, "meminfo")?.iter().map(|(key, text)| (key, amount(text))),
            )
            .into())
        }),
        probe("status.nproc", "", |context, _| Ok(context.grain("num_cpus")?.into())),
        probe("status.time", "format=None", |_, arguments| {
            now(arguments["format"].as_str().unwrap_or("%A, %d. %B %Y %I:%M%p"))
        }),
        probe("status.uptime", "", uptime),
        probe("status.version", "", |context, _| Ok(read(context, "version")?.trim().into())),
    ],
    ..Module::EMPTY
};

/// The text of a file in /proc.
pub fn read(context: &Context, name: &str) -> Result<String> {
    let path = format!("/proc/{name}");
    Ok(to_text(&context.files().read(&path).or_cannot("read", &path)?))
}

/// The lines of `NAME: VALUE` in a file of /proc.
pub fn fields(context: &Context, name: &str) -> Result<Vec<(String, String)>> {
    let field = |line: &str| {
        line.split_once(':').map(|(key, value)| (key.trim().into(), value.trim().into()))
    };
    Ok(read(context, name)?.lines().filter_map(field).collect())
}

fn numbers(context: &Context, name: &str) -> Result<Vec<f64>> {
    Ok(read(context, name)?.split_whitespace().map_while(|word| word.parse().ok()).collect())
}

/// The local time, in a format of `strftime`.
pub fn now(format: &str) -> Result<Returned> {
    Ok(jiff::fmt::strtime::format(format, &ZonedDateTime::now()).map_err(Failure::new)?.into())
}

fn uptime(context: &Context, _: Bound) -> Result<Returned> {
    let seconds = numbers(context, "uptime")?.first().copied().unwrap_or_default() as i64;
    let since = Timestamp::now() - jiff::SignedDuration::from_secs(seconds);
    let mut fields = map! {
        "seconds" => seconds,
        "since_iso" => since.strftime("%Y-%m-%dT%H:%M:%S%.6f").to_string(),
        "since_t" => since.as_second(),
        "days" => seconds / 86_400,
        "time" => format!("{}:{}", seconds % 86_400 / 3600, seconds % 3600 / 60),
    };
    if let Ok(sessions) = context.program("who").arg("-s").output() {
        fields.insert("users", sessions.lines().count());
    }
    Ok(fields.into())
}

/// The free and the whole bytes of each path, of each mount of a kind that is named, or of every mount.
fn diskusage(context: &Context, arguments: Bound) -> Result<Returned> {
    let (mut paths, kinds): (Vec<_>, Vec<_>) =
        arguments.rest.iter().map(Value::to_string).partition(|word| word.starts_with('/'));
    for row in read(context, "mounts")?.lines().map(|line| Vec::from_iter(line.split(' '))) {
        let is_named = kinds
            .iter()
            .any(|kind| row.get(2).is_some_and(|own| hostctl_data::glob::matches(kind, own)));
        paths.extend(
            row.get(1)
                .filter(|_| is_named || arguments.rest.is_empty())
                .map(|point| point.replace("\\040", " ")),
        );
    }
    let describe = |path: String| {
        let bytes = context.files().statistics(path.as_ref()).ok();
        let [available, total] = [
            bytes.as_ref().map(|all| all.f_bavail * all.f_bsize),
            bytes.as_ref().map(|all| all.f_blocks * all.f_bsize),
        ];
        (
            path,
            map! { "available" => available.map(|bytes| bytes as i64), "total" => total.map(|bytes| bytes as i64) },
        )
    };
    Ok(Map::from_iter(paths.into_iter().map(describe)).into())
}
