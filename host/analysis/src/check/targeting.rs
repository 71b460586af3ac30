//! Finds secrets that a minion could get by reporting other grains.

use hostctl_compiler::renderer::Renderer;
use hostctl_compiler::trace::{Entry, PillarTop};
use hostctl_roots::Pillar;
use hostctl_sandbox::{Problem, Read, Table};
use hostctl_value::Value;

use super::checker::Checker;
use super::rules::{Finding, Rule};

/// A key whose last word is one of these is taken to hold a secret.
const SECRET_WORDS: [&str; 14] = [
    "apikey",
    "credential",
    "credentials",
    "key",
    "pass",
    "passphrase",
    "passwd",
    "password",
    "passwords",
    "private",
    "privkey",
    "secret",
    "secrets",
    "token",
];

const HELP: &str = "target by the id, or let a trusted source decide the grain";

fn looks_secret(value: &Value) -> bool {
    match value {
        Value::Str(text) => {
            text.contains("-----BEGIN PGP MESSAGE") || text.contains("PRIVATE KEY-----")
        }
        Value::List(items) => items.iter().any(looks_secret),
        Value::Map(map) => map.iter().any(|(key, value)| {
            let key = key.to_string().to_lowercase();
            let words: Vec<_> = key.split(|next: char| !next.is_alphanumeric()).collect();
            let is_named = words.last().is_some_and(|last| SECRET_WORDS.contains(last))
                && !words.contains(&"public");
            (is_named && value.is_truthy() && !matches!(value, Value::Bool(_)))
                || looks_secret(value)
        }),
        _ => false,
    }
}

/// Checks each pillar top file that the compile has read.
pub fn check(checker: &Checker, is_survey: bool) {
    let tops = checker.compile.note(|trace| std::mem::take(&mut trace.pillar_tops));
    tops.into_iter().flatten().for_each(|top| check_top(checker, top, is_survey));
}

fn check_top(
    checker: &Checker,
    PillarTop { root, minion, renders, entries }: PillarTop,
    is_survey: bool,
) {
    let renderer = &Renderer { compile: checker.compile, root: &root, minion };
    let noted = checker.compile.note(|trace| {
        let is_claimed = |read: &Read| {
            matches!(read, Read::Lookup { table: Table::Grains, path }
                if path.first().is_none_or(|name| name != "id" && !trace.trusted.contains(name)))
        };
        let uses_grains =
            trace.renders[renders].iter().flat_map(|(_, reads)| reads).any(|read| is_claimed(read));
        (uses_grains, trace.entries[entries].to_vec())
    });
    let (uses_grains, entries) = noted.unwrap_or_default();
    for entry in entries {
        let is_suspect = entry.is_forgeable || (uses_grains && entry.is_match);
        // A survey renders every entry's files, so that they count as used.
        let is_rendered = is_survey || (is_suspect && entry.is_match);
        let gives_secrets = is_rendered && has_secrets(renderer, &entry);
        if gives_secrets && is_suspect {
            let (message, place) = match entry.is_forgeable {
                true => (format!("the target '{}' gives secrets to any minion that claims those grains", entry.expression), entry.place),
                false => ("this top file gives secrets, and its Jinja reads grains that a minion can forge".into(), entry.place.at_line(1)),
            };
            let report =
                renderer.report(Problem::new(message).with_help(HELP.to_owned()).at([place]));
            let finding = Finding {
                hits_minion: entry.is_match,
                ..Finding::new(Rule::FORGEABLE_TARGET, report)
            };
            checker.findings().push(finding);
        }
    }
}

/// Whether a top entry's SLS seem to hold secrets. Rendering them also shows which files it uses.
fn has_secrets(renderer: &Renderer<Pillar>, entry: &Entry) -> bool {
    let decrypted = || renderer.compile.note(|trace| trace.secrets.len());
    let before = decrypted();
    let data = renderer
        .compile
        .quietly(|| hostctl_compiler::pillar::data_of(renderer, &entry.environment, &entry.names));
    looks_secret(&data.into()) || decrypted() > before
}
