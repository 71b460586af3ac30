//! The execution functions of `git`.

use std::path::PathBuf;

use hostctl_lowstate::{Result, Returned, failure};
use hostctl_system::processes::split_words;

use super::remote::Remote;
use crate::arguments::{Arguments, Word};
use crate::context::Context;
use crate::signature::Bound;

/// What git prints in the working tree `cwd`.
fn printed(context: &Context, arguments: &Bound, words: &[&str]) -> Result<Returned> {
    let git = context.program("git").run_by(arguments["user"].as_str());
    Ok(git.arg("-C").arg(arguments.get::<PathBuf>("cwd")?).args(words).output()?.trim_end().into())
}

pub fn current_branch(context: &Context, arguments: Bound) -> Result<Returned> {
    printed(context, &arguments, &["rev-parse", "--abbrev-ref", "HEAD"])
}

pub fn describe(context: &Context, arguments: Bound) -> Result<Returned> {
    printed(context, &arguments, &["describe", "--always", &arguments.get::<Word>("rev")?])
}

pub fn revision(context: &Context, arguments: Bound) -> Result<Returned> {
    let (rev, short) =
        (arguments.get::<Word>("rev")?, arguments.flag("short").then_some("--short"));
    printed(
        context,
        &arguments,
        &Vec::from_iter(["rev-parse"].into_iter().chain(short).chain([&*rev])),
    )
}

fn options(arguments: &Bound) -> Result<Vec<String>> {
    match arguments["opts"].as_str() {
        Some(line) => split_words(line).ok_or_else(|| failure!("'opts' has an unclosed quote")),
        None => arguments.get("opts"),
    }
}

pub fn clone(context: &Context, arguments: Bound) -> Result<Returned> {
    let mut given = arguments.named.clone();
    given.insert("name", arguments["url"].clone());
    let (origin, cwd) = (Remote::read(&given)?, arguments.get::<PathBuf>("cwd")?);
    let target = arguments["name"].as_str().map_or(cwd.clone(), |name| cwd.join(name));
    let clone = origin.git(context).arg("clone").args(options(&arguments)?);
    clone.args(["--", &origin.name]).arg(target).finish().map(|()| true.into())
}

pub fn pull(context: &Context, arguments: Bound) -> Result<Returned> {
    let options = options(&arguments)?;
    printed(
        context,
        &arguments,
        &Vec::from_iter(["pull"].into_iter().chain(options.iter().map(String::as_str))),
    )
}
