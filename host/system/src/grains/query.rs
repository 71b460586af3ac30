//! Reads the files and asks the programs that grains come from. What cannot be had is absent.

use std::path::Path;
use std::time::Duration;

use crate::processes::Child;

/// The time limit of one query. A lookup with no name server in reach must not hold up a render for
/// long.
pub const QUERY_TIME: Duration = Duration::from_secs(2);

pub fn read(path: impl AsRef<Path>) -> Option<String> {
    std::fs::read(path).ok().map(|bytes| String::from_utf8_lossy(&bytes).trim().into())
}

pub fn ask(program: &str, arguments: &[&str]) -> Option<String> {
    Child::query(program, arguments, QUERY_TIME)
        .ok()
        .map(|answer| answer.stdout.trim().to_owned())
        .filter(|answer| !answer.is_empty())
}

pub fn names_in(directory: &str) -> Vec<String> {
    let entries = std::fs::read_dir(directory).into_iter().flatten().flatten();
    let mut names: Vec<String> =
        entries.map(|entry| entry.file_name().to_string_lossy().into()).collect();
    names.sort();
    names
}

/// The values of one name, in text whose lines are `name: value`.
pub fn fields<'a>(text: &'a str, wanted: &'a str) -> impl Iterator<Item = &'a str> {
    text.lines()
        .filter_map(|line| line.split_once(':'))
        .filter(move |(name, _)| name.trim() == wanted)
        .map(|(_, value)| value.trim())
}
