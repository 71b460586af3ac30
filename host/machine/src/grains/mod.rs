//! Detects the grains of a Linux machine. A grain that cannot be found is left out, as in Salt.

mod hardware;
mod network;
mod os;
mod process;
mod virtualization;

use std::path::Path;
use std::time::Duration;

use hostctl_value::{Map, Value};
use sha2::{Digest, Sha256};

use crate::program::Run;

/// A lookup with no name server in reach must not hold up a render for long.
const QUERY_TIME: Duration = Duration::from_secs(2);

/// `opts` holds the settings that some grains repeat or obey.
pub fn detect_grains(opts: &Map) -> Map {
    let mut grains = network::grains(opts.get("enable_fqdns_grains").is_none_or(Value::is_truthy));
    for detect in [os::grains, hardware::grains, virtualization::grains, process::grains] {
        grains.extend(detect());
    }
    grains.insert("master", opts.get("master").cloned());
    grains
}

/// Adds the grains that follow from the minion's id.
pub fn add_identity(grains: &mut Map, id: &str) {
    let low_bytes = Sha256::digest(id).last_chunk().copied().unwrap_or_default();
    grains.insert("id", id);
    grains.insert("server_id", u32::from_be_bytes(low_bytes) & 0x7fff_ffff);
}

fn read(path: impl AsRef<Path>) -> Option<String> {
    std::fs::read(path).ok().map(|bytes| String::from_utf8_lossy(&bytes).trim().into())
}

fn ask(program: &str, arguments: &[&str]) -> Option<String> {
    Run::query(program, arguments, QUERY_TIME)
        .ok()
        .map(|answer| answer.stdout.trim().to_owned())
        .filter(|answer| !answer.is_empty())
}

fn names_in(directory: &str) -> Vec<String> {
    let entries = std::fs::read_dir(directory).into_iter().flatten().flatten();
    let mut names: Vec<String> =
        entries.map(|entry| entry.file_name().to_string_lossy().into()).collect();
    names.sort();
    names
}

/// The values of one name, in text whose lines are `name: value`.
fn fields<'a>(text: &'a str, wanted: &'a str) -> impl Iterator<Item = &'a str> {
    text.lines()
        .filter_map(|line| line.split_once(':'))
        .filter(move |(name, _)| name.trim() == wanted)
        .map(|(_, value)| value.trim())
}
