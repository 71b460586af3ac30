//! `hostctl render --inventory`, which prints each minion's result as soon as it has its turn.

use std::collections::HashSet;
use std::io::{self, BufWriter, IsTerminal, Write};

use anyhow::Result;
use hostctl_compiler::{Compile, Report, Site};
use hostctl_fleet::{Fleet, MinionResult};
use hostctl_value::{Value, map};
use indexmap::IndexMap;
use indicatif::ProgressBar;

use super::chunk_texts;
use crate::fleet::{require_some, some_of};
use crate::output::{self, Format, Reply};

/// Past this many different warnings, a repeated one may be said again.
const REMEMBERED: usize = 10_000;

const BUFFER: usize = 1 << 20;

/// One minion's part of the output.
fn part(format: Format, id: &str, result: Value) -> Result<String> {
    Ok(match format {
        Format::Jsonl => format.write(map! { "id" => id, "result" => result }.into())?,
        Format::Json => {
            let whole = format.write(map! { id => result }.into())?;
            whole["{".len()..whole.len() - "\n}\n".len()].into()
        }
        _ => format.write(map! { id => result }.into())?,
    })
}

/// As [`part`], but quicker for a lowstate that shares chunks with others.
fn part_with_reuse(format: Format, id: &str, result: Value) -> Result<String> {
    let (indent, between, before_end) = match format {
        Format::Jsonl => ("", ", ", ""),
        Format::Json => ("\n        ", ",", "\n    "),
        _ => return part(format, id, result),
    };
    let chunks: Option<Vec<_>> =
        result.as_list().and_then(|all| all.iter().map(Value::as_map).collect());
    let Some(chunks) = chunks.filter(|chunks| !chunks.is_empty()) else {
        return part(format, id, result);
    };
    let mut text = part(format, id, Value::List(vec![]))?;
    let end = text.split_off(text.rfind(']').expect("the list is the last value"));
    chunk_texts::write(format, &chunks, indent, between, &mut text)?;
    Ok(text + before_end + &end)
}

pub fn stream(
    site: &Site,
    fleet: &Fleet,
    bar: &ProgressBar,
    format: Format,
    render: impl Fn(&Compile) -> Result<Value, Report> + Sync,
) -> Result<Reply> {
    let part = if fleet.reuses { part_with_reuse } else { part };
    let work = |_, compile: &Compile| {
        let text = render(compile)
            .map_err(Into::into)
            .and_then(|result| part(format, compile.id(), result));
        (text.map_err(|cause| cause.to_string()), compile.take_warnings())
    };
    let (mut out, is_watched) =
        (BufWriter::with_capacity(BUFFER, io::stdout().lock()), io::stdout().is_terminal());
    let (mut said, mut failures, mut done) =
        (HashSet::new(), IndexMap::<String, Vec<usize>>::new(), 0);
    let streamed = fleet.each(site, work, |index, result| {
        bar.inc(1);
        let id = fleet.inventory.id(index);
        let (text, warnings) = match result {
            MinionResult::Done(done) => done,
            MinionResult::Failed(cause) => (Err(cause), vec![]),
            MinionResult::LeftOut => return Ok(()),
        };
        for warning in warnings {
            if !said.contains(&warning) {
                bar.suspend(|| tracing::warn!("{}: {warning}", output::harmless(id)));
                said.extend((said.len() < REMEMBERED).then_some(warning));
            }
        }
        let text = match text {
            Ok(text) => {
                if format == Format::Json {
                    out.write_all(if done == 0 { b"{" } else { b"," })?;
                }
                done += 1;
                text
            }
            Err(cause) => {
                let line = (format == Format::Jsonl)
                    .then(|| format.write(map! { "id" => id, "error" => &cause }.into()));
                failures.entry(cause).or_default().push(index);
                line.transpose().map_err(io::Error::other)?.unwrap_or_default()
            }
        };
        if is_watched {
            bar.suspend(|| out.write_all(text.as_bytes()).and(out.flush()))
        } else {
            out.write_all(text.as_bytes())
        }
    });
    bar.finish_and_clear();
    match streamed.and_then(|()| out.flush()) {
        Err(error) if error.kind() != io::ErrorKind::BrokenPipe => return Err(error.into()),
        _ => require_some(done + failures.len())?,
    }
    for (cause, minions) in &failures {
        output::say(
            "error",
            format_args!("{cause}\n  hits {}", some_of(&fleet.inventory, minions)),
        );
    }
    let end = match format {
        Format::Json if done == 0 => "{}\n",
        Format::Json => "\n}\n",
        _ => "",
    };
    Ok(Reply { text: end.into(), status: u8::from(!failures.is_empty()) })
}
