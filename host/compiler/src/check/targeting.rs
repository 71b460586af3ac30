//! Finds secrets that a minion could get by reporting other grains.

use hostctl_roots::Pillar;
use hostctl_sandbox::{Problem, Read, Table};
use hostctl_value::Value;

use super::{Finding, Rule};
use crate::renderer::Renderer;
use crate::trace::{Entry, Purpose};

/// A key that has one of these as a word holds a secret.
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

/// `first_render` and `first_entry` are where the notes about this top file start.
pub fn survey_pillar_top(renderer: &Renderer<Pillar>, first_render: usize, first_entry: usize) {
    let compile = renderer.compile;
    let noted = compile.note(|trace| {
        let Purpose::Check { is_survey } = trace.purpose else { return None };
        let is_claimed = |read: &&std::sync::Arc<Read>| {
            matches!(&***read, Read::Lookup { table: Table::Grains, path }
                if path.first().is_none_or(|name| name != "id" && !trace.trusted.contains(name)))
        };
        let uses_grains = trace.renders[first_render..]
            .iter()
            .flat_map(|(_, reads)| reads)
            .any(|read| is_claimed(&read));
        Some((is_survey, uses_grains, trace.entries[first_entry..].to_vec()))
    });
    let Some((is_survey, uses_grains, entries)) = noted.flatten() else { return };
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
            compile.note(|trace| trace.findings.push(finding));
        }
    }
}

/// It also shows which files the entry uses.
fn has_secrets(renderer: &Renderer<Pillar>, entry: &Entry) -> bool {
    let decrypted = || renderer.compile.note(|trace| trace.secrets.len());
    let before = decrypted();
    let data = renderer
        .compile
        .quietly(|| crate::pillar::data_of(renderer, &entry.environment, &entry.names));
    looks_secret(&data.into()) || decrypted() > before
}
