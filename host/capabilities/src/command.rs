//! Runs a granted command line, with the minion's id in place of each `%s`.

use std::process::Command;

use hostctl_system::processes::Child;

use crate::{Bounds, Error, Result};

pub fn run(words: &[String], minion_id: &str, input: Vec<u8>, bounds: Bounds) -> Result<Vec<u8>> {
    check_id(words, minion_id)?;
    let program = &words[0];
    let mut command = Command::new(program.replace("%s", minion_id));
    command.args(words[1..].iter().map(|word| word.replace("%s", minion_id)));
    let run = Child {
        command,
        input,
        stderr_to_stdout: false,
        time_limit: bounds.time,
        size_limit: bounds.size,
    };
    let finished = run.finish_with_bytes().map_err(|error| Error::of_program(program, error))?;
    // What it printed is left out, since it may be secret.
    match finished.status {
        0 => Ok(finished.stdout),
        status => Err(Error::Failed(format!("{program} ended with status {status}"))),
    }
}

/// Refuses an id that the program would take for more than text.
fn check_id(words: &[String], id: &str) -> Result<()> {
    let is_plain = id.chars().all(|each| each.is_alphanumeric() || "._-@".contains(each));
    let in_script =
        words.windows(2).any(|pair| matches!(&*pair[0], "-c" | "-e") && pair[1].contains("%s"));
    let danger = match words.iter().any(|word| word.contains("%s")) {
        true if id.starts_with('-') => "an option",
        true if id.split('/').any(|part| part == "..") => "a path to another folder",
        true if in_script && !is_plain => "part of a script",
        _ => return Ok(()),
    };
    Err(Error::Failed(format!("the minion's id cannot go in the command: it would be {danger}")))
}
