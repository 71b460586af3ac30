//! The functions that change what a file holds.

use std::path::PathBuf;

use hostctl_lowstate::{Result, Returned, fail};
use hostctl_value::{Map, Value};

use super::block::BlockReplace;
use super::comment::{Comment, Uncomment};
use super::edit::terminated;
use super::line::EditLine;
use super::replace::Replace;
use super::write::Write;
use crate::context::Context;
use crate::function::command;
use crate::module::Module;
use crate::signature::Bound;
use crate::state::{State, apply_now, preview_now};

pub const MODULE: Module = Module {
    functions: &[
        command("file.append", LINES, |context, arguments| {
            let path = arguments.get::<PathBuf>("path")?;
            if !context.files().exists(&path) {
                fail!("there is no {}", path.display());
            }
            put(context, arguments, "Wrote", |old, lines| terminated(old) + lines)
        }),
        command(
            "file.blockreplace",
            "path, marker_start='#-- start managed zone --', marker_end='#-- end managed zone --', content='', \
             append_if_not_found=False, prepend_if_not_found=False, backup='.bak', dry_run=False, \
             show_changes=True, append_newline=False, insert_before_match=None, insert_after_match=None",
            edit::<BlockReplace>,
        ),
        command("file.comment", COMMENTING, |context, mut arguments| {
            arguments.named.insert("ignore_missing", true);
            edit_or_false::<Comment>(context, arguments)
        }),
        command(
            "file.line",
            "path, content=None, match=None, mode=None, location=None, before=None, after=None, \
             show_changes=True, backup=False, quiet=False, indent=True",
            edit_or_false::<EditLine>,
        )
        .refusing("quiet"),
        command("file.prepend", LINES, |context, arguments| put(context, arguments, "Prepended", |old, lines| [lines, old].concat())),
        command(
            "file.replace",
            "path, pattern, repl, count=0, flags=8, bufsize=1, append_if_not_found=False, \
             prepend_if_not_found=False, not_found_content=None, backup='.bak', dry_run=False, search_only=False, \
             show_changes=True, ignore_if_missing=False, preserve_inode=True, backslash_literal=False, encoding=None",
            |context, arguments| match arguments.flag("search_only") {
                true => super::inspecting::search(context, arguments),
                false => edit::<Replace>(context, arguments),
            },
        )
        .refusing("preserve_inode"),
        command("file.uncomment", COMMENTING, edit_or_false::<Uncomment>),
        command("file.write", LINES, |context, arguments| put(context, arguments, "Wrote", |_, lines| lines.into())),
    ],
    ..Module::EMPTY
};

const LINES: &str = "path, *lines, args=None";
const COMMENTING: &str = "path, regex, char='#', backup='.bak'";

/// Writes the lines that are given. `join` is given the old text and those.
fn put(
    context: &Context,
    arguments: Bound,
    done: &str,
    join: fn(&str, &str) -> String,
) -> Result<Returned> {
    let path = arguments.get::<PathBuf>("path")?;
    let given =
        if arguments["args"].is_null() { &arguments.rest } else { arguments["args"].one_or_many() };
    let lines: String = given.iter().map(|line| format!("{line}\n")).collect();
    let old = context.files().read_text(&path)?.unwrap_or_default();
    Write::text(&path, join(&old, &lines)).in_place().now(context)?;
    Ok(format!("{done} {} lines to \"{}\"", given.len(), path.display()).into())
}

/// Makes the edit of the state `S`. Gives its diff, or without `show_changes` whether there is one.
fn edit<S: State>(context: &Context, arguments: Bound) -> Result<Returned> {
    let given = arguments.renamed(&[("path", "name")]);
    let mut changes: Map = if given.flag("dry_run") {
        preview_now::<S>(context, given)
    } else {
        apply_now::<S>(context, given)
    }?;
    Ok(match arguments.named.get("show_changes").is_none_or(Value::is_truthy) {
        true => changes.remove("diff").unwrap_or("".into()).into(),
        false => (!changes.is_empty()).into(),
    })
}

/// As `edit`, for the functions that give `False` in place of an empty diff.
fn edit_or_false<S: State>(context: &Context, arguments: Bound) -> Result<Returned> {
    let edited = edit::<S>(context, arguments)?;
    Ok(if edited.value.is_truthy() { edited } else { false.into() })
}
