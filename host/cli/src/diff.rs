//! `hostctl diff`.

use anstyle::AnsiColor;
use anyhow::{Result, ensure};
use clap::{Args, ValueEnum};
use hostctl_fleet::{Change, Comparison, Group, Inventory};
use hostctl_value::{Map, Value, map};

use crate::fleet::{Scope, counted, ids, require_some, some_of};
use crate::output::{self, Format, Reply, coloured, harmless};

const TROUBLE: u8 = 2;

/// GitHub takes a comment of up to 65,536 characters.
const MARKDOWN_SIZE: usize = 60_000;
const MARKDOWN_LINES: usize = 100;

#[derive(Args)]
pub struct Options {
    /// The revision to compare with
    #[arg(value_name = "REV")]
    old: String,
    /// A second revision, in place of the working tree
    #[arg(value_name = "REV2")]
    new: Option<String>,
    /// Show decrypted values, and those from secret stores
    #[arg(long)]
    show_secrets: bool,
    /// Output format
    #[arg(long, value_enum, default_value_t = Shape::Text)]
    out: Shape,
    #[command(flatten)]
    scope: Scope,
}

#[derive(Clone, Copy, ValueEnum)]
enum Shape {
    Text,
    Json,
    /// For a pull request
    Markdown,
}

pub fn run(options: Options) -> Reply {
    compare(options).unwrap_or_else(|error| {
        output::say("error", format_args!("{error:#}"));
        Reply { text: String::new(), status: TROUBLE }
    })
}

fn compare(Options { old, new, show_secrets, out, scope }: Options) -> Result<Reply> {
    let Scope { fleet, mut site, minion } = scope;
    ensure!(site.rev.is_none(), "diff takes its revisions as arguments, and no --rev");
    site.rev.clone_from(&new);
    fleet.with_fleet(&site, &minion, move |site, fleet, bar| {
        let sides = [
            (&site.at(Some(old.clone()))?, &*old),
            (site, new.as_deref().unwrap_or("the working tree")),
        ];
        let comparison = fleet.diff(sides, show_secrets, || bar.inc(1))?;
        bar.finish_and_clear();
        require_some(comparison.compared + comparison.failures.len())?;
        for (cause, minions) in &comparison.failures {
            output::say(
                "error",
                format_args!("{cause}\n  hits {}", some_of(&fleet.inventory, minions)),
            );
        }
        let text = match out {
            Shape::Text => as_text(&comparison, &fleet.inventory),
            Shape::Json => Format::Json.write(as_data(&comparison, &fleet.inventory).into())?,
            Shape::Markdown => as_markdown(&comparison, &fleet.inventory),
        };
        let status =
            if comparison.failures.is_empty() { u8::from(comparison.changed > 0) } else { TROUBLE };
        Ok(Reply { text, status })
    })
}

fn heading(Change { part, name, kind, lines }: &Change) -> String {
    let count = |sign| lines.iter().filter(|line| line.starts_with(sign)).count();
    harmless(&format!(
        "{part} {name}: {}, {}",
        kind.name(),
        counted(count('-').max(count('+')), "line")
    ))
}

/// A changed line ending must show.
fn visible(line: &str) -> String {
    harmless(&line.replace('\r', "^M"))
}

fn summary(Comparison { failures, compared, changed, .. }: &Comparison) -> String {
    let failed: usize = failures.values().map(Vec::len).sum();
    let failed =
        if failed > 0 { format!("; {failed} could not be compared") } else { String::new() };
    format!("{changed} of {} changed{failed}", counted(*compared, "minion"))
}

fn as_text(comparison: &Comparison, inventory: &Inventory) -> String {
    let mut text = String::new();
    for Group { minions, changes } in &comparison.groups {
        text += &(coloured(AnsiColor::Yellow, &some_of(inventory, minions)) + "\n");
        for change in changes {
            text += &format!("  {}\n", coloured(AnsiColor::Cyan, &heading(change)));
            for line in &change.lines {
                let colour = if line.starts_with('+') { AnsiColor::Green } else { AnsiColor::Red };
                text += &format!("    {}\n", coloured(colour, &visible(line)));
            }
        }
        text.push('\n');
    }
    text + &summary(comparison) + "\n"
}

fn as_data(comparison: &Comparison, inventory: &Inventory) -> Map {
    let change = |Change { part, name, kind, lines }: &Change| {
        map! { "part" => *part, "name" => name, "kind" => kind.name(), "lines" => lines.clone() }
    };
    let group = |Group { minions, changes }: &Group| {
        map! { "minions" => ids(inventory, minions), "changes" => changes.iter().map(change).collect::<Value>() }
    };
    let failure = |(cause, minions): (&String, &Vec<usize>)| map! { "minions" => ids(inventory, minions), "error" => cause };
    map! {
        "compared" => comparison.compared,
        "changed" => comparison.changed,
        "groups" => comparison.groups.iter().map(group).collect::<Value>(),
        "failures" => comparison.failures.iter().map(failure).collect::<Value>(),
    }
}

/// Whatever comes from the trees or the inventory is inside a fence that it cannot close.
fn fenced(language: &str, lines: Vec<String>) -> String {
    let body = lines.join("\n");
    let longest = body.split(|character| character != '`').map(str::len).max().unwrap_or_default();
    let fence = "`".repeat(longest.max(2) + 1);
    format!("{fence}{language}\n{body}\n{fence}\n")
}

fn as_markdown(comparison: &Comparison, inventory: &Inventory) -> String {
    let failures = comparison.failures.iter().map(|(cause, minions)| {
        let title = format!("{} could not be compared", counted(minions.len(), "minion"));
        (title, fenced("text", vec![some_of(inventory, minions), cause.clone()]))
    });
    let groups = comparison.groups.iter().map(|Group { minions, changes }| {
        let mut lines = vec![format!("# {}", some_of(inventory, minions))];
        for change in changes {
            lines.push(format!("@@ {} @@", heading(change)));
            lines.extend(change.lines.iter().take(MARKDOWN_LINES).map(|line| visible(line)));
            let more = change.lines.len().saturating_sub(MARKDOWN_LINES);
            lines.extend((more > 0).then(|| format!("# and {more} more")));
        }
        (
            format!("{}, {}", counted(minions.len(), "minion"), counted(changes.len(), "change")),
            fenced("diff", lines),
        )
    });
    let (mut text, mut left_out) = (format!("## {}\n", summary(comparison)), 0);
    for (title, body) in failures.chain(groups) {
        if text.len() + body.len() > MARKDOWN_SIZE {
            left_out += 1;
        } else {
            text += &format!("\n### {title}\n\n{body}");
        }
    }
    text.extend((left_out > 0).then(|| {
        format!(
            "\n**{} left out for length.** Run `hostctl diff` for all.\n",
            counted(left_out, "group")
        )
    }));
    text
}
