//! The differences between two snapshots of one minion, as lines.

use std::time::{Duration, Instant};

use hostctl_compiler::Snapshot;
use hostctl_value::{Map, Value, cbor, json};
use indexmap::{IndexMap, IndexSet};
use similar::DiffTag;
use similar::algorithms::{Capture, Compact, Replace, myers};

/// The time that one diff may take. After this, it is still right, but may not be the shortest.
const DIFF_TIME: Duration = Duration::from_secs(2);

/// The keys that say where a state stands among the others, which is compared apart.
const POSITIONAL: [&str; 4] = ["__prereq__", "__prerequiring__", "__sls_included_from__", "order"];

/// The name of a change of order.
const RUN_ORDER: &str = "of the run";

/// Whether something was added, removed or changed.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum ChangeKind {
    Added,
    Removed,
    Changed,
}

/// One difference between two versions of a minion. It has no context and no line numbers, so that
/// minions whose files differ elsewhere share it.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Change {
    /// The kind of thing that changed: `pillar`, `state`, `order` or `file`.
    pub part: &'static str,
    pub name: String,
    pub kind: ChangeKind,
    /// The lines that differ, each of which starts with `-` or `+`.
    pub lines: Vec<String>,
}

impl ChangeKind {
    pub fn name(self) -> &'static str {
        match self {
            ChangeKind::Added => "added",
            ChangeKind::Removed => "removed",
            ChangeKind::Changed => "changed",
        }
    }
}

/// Whether two values are the same. Unlike `==`, this tells `1` from `true`.
fn is_same(one: &Value, other: &Value) -> bool {
    match (one, other) {
        (Value::Map(one), Value::Map(other)) => {
            one.len() == other.len()
                && one.iter().all(|(key, value)| {
                    other.get_key(key).is_some_and(|theirs| is_same(value, theirs))
                })
        }
        (Value::List(one), Value::List(other)) => {
            one.len() == other.len()
                && one.iter().zip(other).all(|(one, other)| is_same(one, other))
        }
        _ => one == other && std::mem::discriminant(one) == std::mem::discriminant(other),
    }
}

fn changed_lines(old: &[String], new: &[String]) -> Vec<String> {
    // The crate's shortcut for this links all six of its algorithms into the program.
    let mut hook = Compact::new(Replace::new(Capture::new()), old, new);
    let deadline = Some(Instant::now() + DIFF_TIME);
    let Ok(()) = myers::diff_deadline(&mut hook, old, 0..old.len(), new, 0..new.len(), deadline);
    let steps = hook.into_inner().into_inner().into_ops();
    let edits =
        steps.iter().map(|step| step.as_tag_tuple()).filter(|(tag, ..)| *tag != DiffTag::Equal);
    let lines = edits.flat_map(|(_, gone, come)| {
        let gone = old[gone].iter().map(|line| format!("-{line}"));
        gone.chain(new[come].iter().map(|line| format!("+{line}")))
    });
    lines.collect()
}

/// Adds a line for each scalar or list item of `value`, after the keys that lead to it.
fn add_lines(value: &Value, keys: &str, lines: &mut Vec<String>) {
    let shown = |value: &Value| {
        json::write(value, &json::Style::default()).unwrap_or_else(|_| value.to_string())
    };
    match value {
        Value::Map(map) if !map.is_empty() => {
            let mut pairs: Vec<_> =
                map.iter().map(|(key, value)| (key.to_string(), value)).collect();
            pairs.sort_by(|one, other| one.0.cmp(&other.0));
            pairs
                .iter()
                .for_each(|(key, value)| add_lines(value, &format!("{keys}{key}: "), lines));
        }
        Value::List(items) if !items.is_empty() => {
            lines.extend(items.iter().map(|item| format!("{keys}- {}", shown(item))));
        }
        Value::Str(text) if text.contains('\n') => {
            lines.extend(text.split('\n').map(|line| format!("{keys}| {line}")))
        }
        Value::Bytes(_) => lines.push(format!("{keys}{}", binary(value))),
        other => lines.push(format!("{keys}{}", shown(other))),
    }
}

/// A short mark in place of bytes, which are never shown. It tells two versions apart.
fn binary(value: &Value) -> String {
    let mark = cbor::encode(value)
        .iter()
        .fold(0u16, |mark, byte| mark.wrapping_mul(31).wrapping_add((*byte).into()));
    format!("(binary {mark:04x})")
}

fn data_lines(value: &Value) -> Vec<String> {
    let mut lines = Vec::new();
    add_lines(value, "", &mut lines);
    lines
}

fn file_lines(content: &Value) -> Vec<String> {
    let Value::Str(text) = content else { return vec![binary(content)] };
    let line = |line: &str| {
        line.strip_suffix('\n').map_or_else(|| format!("{line} (no line break)"), String::from)
    };
    text.split_inclusive('\n').map(line).collect()
}

struct Changes(Vec<Change>);

impl Changes {
    fn add(
        &mut self,
        part: &'static str,
        name: String,
        [old, new]: [Option<&Value>; 2],
        lines_of: fn(&Value) -> Vec<String>,
    ) {
        let kind = match (old, new) {
            (Some(old), Some(new)) if is_same(old, new) => return,
            (None, _) => ChangeKind::Added,
            (_, None) => ChangeKind::Removed,
            _ => ChangeKind::Changed,
        };
        let [old, new] = [old, new].map(|side| side.map(lines_of).unwrap_or_default());
        self.0.push(Change { part, name, kind, lines: changed_lines(&old, &new) });
    }

    fn add_pillar(&mut self, above: &str, old: &Map, new: &Map) {
        for (key, sides) in pairs(old, new) {
            match sides {
                [Some(Value::Map(old)), Some(Value::Map(new))] => {
                    self.add_pillar(&format!("{above}{key}:"), old, new)
                }
                sides => self.add("pillar", format!("{above}{key}"), sides, data_lines),
            }
        }
    }

    fn add_states(&mut self, old: Vec<Map>, new: Vec<Map>) {
        let [old, new] = [old, new].map(by_label);
        pairs(&old, &new)
            .for_each(|(label, sides)| self.add("state", label.to_string(), sides, data_lines));
        let shared = |own: &Map, other: &Map| -> Vec<_> {
            own.keys()
                .filter(|label| other.get_key(label).is_some())
                .map(Value::to_string)
                .collect()
        };
        let (before, after) = (shared(&old, &new), shared(&new, &old));
        if before != after {
            let (name, lines) = (RUN_ORDER.into(), changed_lines(&before, &after));
            self.0.push(Change { part: "order", name, kind: ChangeKind::Changed, lines });
        }
    }
}

/// Each key of either map, with what each has under it.
fn pairs<'a>(
    old: &'a Map,
    new: &'a Map,
) -> impl Iterator<Item = (&'a Value, [Option<&'a Value>; 2])> {
    let keys = new.keys().chain(old.keys().filter(|key| new.get_key(key).is_none()));
    keys.map(|key| (key, [old.get_key(key), new.get_key(key)]))
}

/// The chunks by a label of their function and ID. A label has the name too only where `names` gave
/// one ID several.
fn by_label(chunks: Vec<Map>) -> Map {
    let field = |chunk: &Map, key| chunk.get(key).cloned().unwrap_or_default();
    let mut by_id = IndexMap::<String, IndexSet<Value>>::new();
    let label = |chunk: &Map| {
        format!("{}.{}: {}", field(chunk, "state"), field(chunk, "fun"), field(chunk, "__id__"))
    };
    chunks
        .iter()
        .for_each(|chunk| _ = by_id.entry(label(chunk)).or_default().insert(field(chunk, "name")));
    let labelled = |mut chunk: Map| {
        let mut label = label(&chunk);
        if by_id[&label].len() > 1 {
            label += &format!(" ({})", field(&chunk, "name"));
        }
        let is_unsaid =
            |key: &str| POSITIONAL.contains(&key) || ["__id__", "fun", "state"].contains(&key);
        chunk.retain(|key, _| !key.as_str().is_some_and(is_unsaid));
        (label, chunk)
    };
    chunks.into_iter().map(labelled).collect()
}

pub fn changes_between(old: Snapshot, new: Snapshot) -> Vec<Change> {
    let mut changes = Changes(Vec::new());
    changes.add_pillar("", &old.pillar, &new.pillar);
    changes.add_states(old.chunks, new.chunks);
    pairs(&old.files, &new.files)
        .for_each(|(path, sides)| changes.add("file", path.to_string(), sides, file_lines));
    changes.0
}

/// Every name and line that a change could show of this snapshot.
pub fn all_lines(snapshot: Snapshot) -> Vec<String> {
    fn add_pillar(above: &str, pillar: &Map, lines: &mut Vec<String>) {
        for (key, value) in pillar {
            lines.push(format!("{above}{key}"));
            lines.extend(data_lines(value));
            value.as_map().inspect(|inner| add_pillar(&format!("{above}{key}:"), inner, lines));
        }
    }
    let mut lines = vec![RUN_ORDER.into()];
    add_pillar("", &snapshot.pillar, &mut lines);
    for (label, chunk) in by_label(snapshot.chunks) {
        lines.extend(data_lines(&chunk).into_iter().chain([label.to_string()]));
    }
    for (path, content) in snapshot.files {
        lines.extend(file_lines(&content).into_iter().chain([path.to_string()]));
    }
    lines
}
