//! `hostctl check`.

use anstyle::AnsiColor;
use anyhow::Result;
use clap::{Args, ValueEnum};
use hostctl_analysis::check::{Rule, Severity};
use hostctl_compiler::Site;
use hostctl_fleet::{Fault, Faults, Inventory};
use hostctl_value::{Map, Value, map};
use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, utf8_percent_encode};

use crate::fleet::{Scope, counted, ids, require_some, some_of};
use crate::output::{self, Format, Reply};

const IN_PATHS: &AsciiSet = &NON_ALPHANUMERIC.remove(b'/').remove(b'.').remove(b'-').remove(b'_');

#[derive(Args)]
pub struct Options {
    /// Fail on warnings too
    #[arg(long)]
    strict: bool,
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
    Sarif,
}

/// These are SARIF's words too.
fn level(severity: Severity) -> (&'static str, AnsiColor) {
    match severity {
        Severity::Error => ("error", AnsiColor::Red),
        Severity::Warning => ("warning", AnsiColor::Yellow),
        Severity::Note => ("note", AnsiColor::Cyan),
    }
}

pub fn run(Options { strict, out, scope }: Options) -> Result<Reply> {
    scope.with_fleet(move |site, fleet, bar| {
        let faults = fleet.check(site, || bar.inc(1))?;
        require_some(faults.checked)?;
        let text = match out {
            Shape::Text => as_text(&faults, &fleet.inventory),
            Shape::Json => Format::Json.write(as_data(&faults, &fleet.inventory).into())?,
            Shape::Sarif => {
                Format::Json.write(as_sarif(&faults, &fleet.inventory, &whole_site(site)).into())?
            }
        };
        let failing = if strict { Severity::Warning } else { Severity::Error };
        Ok(Reply {
            text,
            status: u8::from(faults.all.iter().any(|fault| fault.rule.severity <= failing)),
        })
    })
}

fn as_text(Faults { all, checked }: &Faults, inventory: &Inventory) -> String {
    let mut text = String::new();
    for Fault { rule, report, minions, .. } in all {
        let (word, colour) = level(rule.severity);
        text +=
            &format!("{}: {report}\n", output::coloured(colour, &format!("{word}[{}]", rule.name)));
        text.extend(
            (!minions.is_empty()).then(|| format!("  hits {}\n", some_of(inventory, minions))),
        );
        text.push('\n');
    }
    let counts = [Severity::Error, Severity::Warning, Severity::Note].map(|severity| {
        counted(
            all.iter().filter(|fault| fault.rule.severity == severity).count(),
            level(severity).0,
        )
    });
    text + &format!("{} checked: {}\n", counted(*checked, "minion"), counts.join(", "))
}

fn as_data(Faults { all, checked }: &Faults, inventory: &Inventory) -> Map {
    let describe = |Fault { rule, message, help, place, minions, .. }: &Fault| {
        map! {
            "severity" => level(rule.severity).0,
            "rule" => rule.name,
            "message" => message,
            "help" => help.clone(),
            "file" => place.as_ref().map(|(file, _)| file),
            "line" => place.as_ref().map(|(_, line)| *line).filter(|line| *line > 0),
            "minions" => ids(inventory, minions),
        }
    };
    map! { "minions" => *checked, "faults" => all.iter().map(describe).collect::<Value>() }
}

/// The place of a fault that has none, since GitHub refuses a whole upload for one such result. It is
/// the config file, or else the state tree's top file.
fn whole_site(site: &Site) -> (String, u32) {
    let config = site.config();
    let files = ["minion", "master"].map(|name| config.directory().join(name));
    let top = || Some(site.state_root().read("base", "top.sls").ok()??.location.clone());
    let path =
        files.into_iter().find(|path| path.is_file()).or_else(top).unwrap_or("top.sls".into());
    let here = std::env::current_dir().unwrap_or_default();
    (path.strip_prefix(here).unwrap_or(&path).display().to_string(), 1)
}

fn as_sarif(faults: &Faults, inventory: &Inventory, whole_site: &(String, u32)) -> Map {
    let rule = |rule: &Rule| {
        map! {
            "id" => rule.name,
            "shortDescription" => map! { "text" => rule.about },
            "defaultConfiguration" => map! { "level" => level(rule.severity).0 },
        }
    };
    let location = |(file, line): &(String, u32)| {
        let scheme = if file.starts_with('/') { "file://" } else { "" };
        let uri = format!("{scheme}{}", utf8_percent_encode(file, IN_PATHS));
        let place = map! { "artifactLocation" => map! { "uri" => uri }, "region" => map! { "startLine" => (*line).max(1) } };
        map! { "physicalLocation" => place }
    };
    let result = |Fault { rule, message, help, place, minions, .. }: &Fault| {
        let hits =
            (!minions.is_empty()).then(|| format!("It hits {}", some_of(inventory, minions)));
        let text = [Some(message.clone()), help.clone(), hits]
            .into_iter()
            .flatten()
            .collect::<Vec<_>>()
            .join("\n");
        // In a SARIF message, braces are placeholders and brackets are links.
        let text =
            text.replace('{', "{{").replace('}', "}}").replace('[', "\\[").replace(']', "\\]");
        map! {
            "ruleId" => rule.name,
            "level" => level(rule.severity).0,
            "message" => map! { "text" => text },
            "locations" => vec![location(place.as_ref().unwrap_or(whole_site))],
            "properties" => map! { "minions" => ids(inventory, minions) },
        }
    };
    let rules: Value = Rule::ALL.iter().map(rule).collect();
    let driver =
        map! { "name" => "hostctl", "version" => env!("CARGO_PKG_VERSION"), "rules" => rules };
    let run = map! { "tool" => map! { "driver" => driver }, "results" => faults.all.iter().map(result).collect::<Value>() };
    map! { "$schema" => "https://json.schemastore.org/sarif-2.1.0.json", "version" => "2.1.0", "runs" => vec![run] }
}
