//! `hostctl doctor`.

use anstyle::AnsiColor;
use anyhow::Result;
use clap::Args;
use hostctl_analysis::check::{Rule, Severity};
use hostctl_analysis::doctor::{Diagnosis, Step, Usage, Verdict, diagnose, steps};
use hostctl_config::{Role, Survey};
use hostctl_fleet::{Fault, Faults};
use hostctl_value::{Map, Value, map};

use crate::fleet::{Scope, counted};
use crate::output::{Format, Reply, coloured, harmless};

/// The text shows this many places of what does not work, and one of what does.
const PLACES_SHOWN: usize = 10;

#[derive(Args)]
pub struct Options {
    /// Output format, with every place [default: a summary]
    #[arg(long, value_enum)]
    out: Option<Format>,
    #[command(flatten)]
    scope: Scope,
}

/// Each one's name in data, its heading and its colour.
const VERDICTS: [(Verdict, &str, &str, AnsiColor); 5] = [
    (Verdict::Works, "works", "Works", AnsiColor::Green),
    (
        Verdict::WorksInPlugin,
        "works",
        "Works, through Python or an installed module",
        AnsiColor::Green,
    ),
    (Verdict::NeedsGrant, "needs-grant", "Needs a grant or a step", AnsiColor::Yellow),
    (Verdict::Unsupported, "unsupported", "Unsupported", AnsiColor::Red),
    (Verdict::Fails, "fails", "Fails", AnsiColor::Red),
];

pub fn run(Options { out, scope: Scope { fleet, site, minion } }: Options) -> Result<Reply> {
    let survey = Survey::of(site.config_dir.as_deref(), Role::Minion, site.overrides(Map::new())?)?;
    let config = match site.tenant {
        Some(_) => site.load_as(Role::Minion, Map::new())?,
        None => site.with_grants(survey.config.clone()),
    };
    fleet.with_config(&site, config, &minion, move |site, fleet, bar| {
        let mut diagnosis = diagnose(site, &survey);
        add_compiles(&mut diagnosis, fleet.check(site, || bar.inc(1))?);
        diagnosis.0.sort_keys();
        let steps = steps(site, &diagnosis);
        let status = u8::from(diagnosis.0.keys().any(|usage| !usage.verdict.works()));
        let text = out.map_or_else(
            || Ok(as_text(&diagnosis) + &conclusion(&diagnosis, &steps)),
            |out| out.write(as_data(&diagnosis, &steps)),
        );
        Ok(Reply { text: text?, status })
    })
}

/// What only a compile shows, such as an argument that is not supported.
fn add_compiles(diagnosis: &mut Diagnosis, Faults { all, checked }: Faults) {
    let lacking = diagnosis.0.keys().filter(|usage| !usage.verdict.works());
    let names = lacking.flat_map(|usage| usage.name.rsplit(':').next());
    let said: Vec<_> = names.map(String::from).collect();
    let mut failing = std::collections::HashSet::new();
    for Fault { rule, message, name, help, place, minions, .. } in all {
        let verdict = match rule {
            // The minion can call the function, and only this compile has no machine for it.
            Rule::UNCHECKED if help.as_ref().is_some_and(|help| help.contains("`fixtures:")) => {
                Verdict::NeedsGrant
            }
            Rule::UNSUPPORTED | Rule::UNCHECKED => Verdict::Unsupported,
            Rule { severity: Severity::Error, .. } => Verdict::Fails,
            _ => continue,
        };
        failing.extend(minions);
        let calls = |function: &String| {
            [format!("calls {function},"), format!("calls the function '{function}'")]
                .iter()
                .any(|words| message.contains(words))
        };
        if name.is_none_or(|name| !said.contains(&name)) && !said.iter().any(calls) {
            diagnosis.add("compile:", &message, (verdict, help), place);
        }
    }
    if checked > failing.len() {
        let name = format!("{} of {}", checked - failing.len(), counted(checked, "minion"));
        diagnosis.add("compile:", &name, (Verdict::Works, None), None);
    }
}

fn as_text(Diagnosis(all): &Diagnosis) -> String {
    let mut text = String::new();
    for (verdict, _, heading, colour) in VERDICTS {
        let mut own = all.iter().filter(|(usage, _)| usage.verdict == verdict).peekable();
        text.extend(own.peek().map(|_| coloured(colour, heading) + "\n"));
        for (Usage { kind, name, help, .. }, places) in own {
            let count = if verdict.works() { 1 } else { PLACES_SHOWN };
            let shown = places.iter().take(count).map(|(file, line)| match line {
                0 => file.clone(),
                _ => format!("{file}:{line}"),
            });
            let more = (places.len() > count).then(|| format!("and {} more", places.len() - count));
            let places: Vec<_> = shown.chain(more).collect();
            let lines = match verdict {
                Verdict::Works | Verdict::WorksInPlugin => {
                    vec![format!("  {:32} {}", format!("{kind} {name}"), places.join(" "))]
                }
                _ => [format!("  {kind} {name}")]
                    .into_iter()
                    .chain(places.iter().map(|place| format!("    {place}")))
                    .chain(help.iter().map(|help| format!("    help: {help}")))
                    .collect(),
            };
            text.extend(lines.iter().map(|line| harmless(line.trim_end()) + "\n"));
        }
    }
    text
}

/// The verdict on the whole site, and the steps to take.
fn conclusion(Diagnosis(all): &Diagnosis, steps: &[Step]) -> String {
    let count = |verdict| all.keys().filter(|usage| usage.verdict == verdict).count();
    let verdict = match [Verdict::Unsupported, Verdict::NeedsGrant, Verdict::Fails].map(count) {
        [0, 0, 0] => {
            coloured(AnsiColor::Green, "This site is clear: hostctl runs all that it uses.")
        }
        [0, ..] => coloured(
            AnsiColor::Yellow,
            "Nothing in this site is unsupported, but it needs the steps below.",
        ),
        [blockers, ..] => coloured(
            AnsiColor::Red,
            &format!(
                "This site is not clear: hostctl lacks {} that it uses.",
                counted(blockers, "thing")
            ),
        ),
    };
    let steps = steps
        .iter()
        .zip(1..)
        .map(|(step, number)| format!("  {number}. {}\n", harmless(&step.text)));
    format!("\n{verdict}\n{}", steps.collect::<String>())
}

fn as_data(Diagnosis(all): &Diagnosis, steps: &[Step]) -> Value {
    let place = |(file, line): &(String, u32)| {
        map! { "file" => file, "line" => Some(*line).filter(|line| *line > 0) }
    };
    let describe = |(usage @ Usage { verdict, kind, name, help }, places): (&Usage, &Vec<_>)| {
        let step = steps.iter().zip(1u32..).find(|(step, _)| step.usages.contains(usage));
        map! {
            "verdict" => VERDICTS.iter().find(|(known, ..)| known == verdict).map(|known| known.1),
            "kind" => kind.trim_end_matches(':'),
        "native" => verdict.works().then_some(*verdict == Verdict::Works),
            "name" => name,
            "help" => help.clone(),
            "step" => step.map(|(step, number)| map! { "number" => number, "text" => &step.text }),
            "places" => places.iter().map(place).collect::<Value>(),
        }
    };
    all.iter().map(describe).collect()
}
