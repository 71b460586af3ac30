//! Finds the files that read a pillar key, and the states that depend on it.

use std::collections::{BTreeSet, HashMap};
use std::sync::Arc;

use hostctl_compiler::Machine;
use hostctl_compiler::renderer::StateRenderer;
use hostctl_compiler::states::{self, Chunk, Lowered};
use hostctl_roots::{Kind, States};
use hostctl_sandbox::{Location, Minion, Read};
use hostctl_value::{Map, Value, map};

/// Whether one path of keys, with colons, is within the other.
fn overlaps(path: &str, key: &str) -> bool {
    let (path, key) = (format!("{path}:"), format!("{key}:"));
    path == ":" || path.starts_with(&key) || key.starts_with(&path)
}

/// Another value of the same shape, which a template is likely to take.
fn alter(value: &mut Value) {
    match value {
        Value::Map(map) => map.iter_mut().for_each(|(_, inner)| alter(inner)),
        Value::List(items) => items.iter_mut().for_each(alter),
        Value::Bool(flag) => *flag = !*flag,
        Value::Int(number) => *number = number.wrapping_add(1),
        other => *other = format!("{other}0").into(),
    }
}

/// Gives `change` the map that holds the key, and the key. A path into a list changes the list.
fn at_key(map: &mut Map, path: &str, change: fn(&mut Map, &str)) {
    let Some((first, rest)) = path.split_once(':') else { return change(map, path) };
    match map.get_mut(first) {
        Some(Value::Map(inner)) => at_key(inner, rest, change),
        _ => change(map, first),
    }
}

/// A state's identity, and its arguments without its place in the run.
fn entry_of(chunk: &Chunk) -> ((String, usize), Map) {
    let mut arguments = chunk.data.clone();
    arguments.remove("order");
    ((chunk.label(), chunk.name_number), arguments)
}

/// The states with the key's value changed, and with the key removed, if they compile so. No machine
/// is asked, since a command must never be run with a value that nobody wrote.
fn trials(renderer: &StateRenderer, key: &str) -> Vec<HashMap<(String, usize), Map>> {
    let changes: [fn(&mut Map, &str); 2] =
        [|map, key| map.get_mut(key).into_iter().for_each(alter), |map, key| _ = map.remove(key)];
    let trial = |change| {
        let (mut compile, mut minion): (_, Minion) =
            (renderer.compile.on(renderer.compile.site), renderer.minion.clone());
        compile.machine = Machine::Absent;
        at_key(Arc::make_mut(&mut minion.pillar), key, change);
        let lowered = compile.states_of(minion, &[], |other, tops| states::lower(other, &[], tops));
        Some(lowered.ok()?.graph.chunks.iter().map(entry_of).collect())
    };
    changes.into_iter().filter_map(trial).collect()
}

/// `read_in` has the SLS files that read the key. `read_by` has the states that depend on it: by
/// their template, by naming it, or since their SLS gives them other arguments if it changes.
pub fn of_key(renderer: &StateRenderer, lowered: &Lowered, key: &str) -> Map {
    let reads_key =
        |read: &Arc<Read>| read.pillar_path().is_some_and(|path| overlaps(&path.join(":"), key));
    let take_renders =
        || renderer.compile.note(|trace| std::mem::take(&mut trace.renders)).unwrap_or_default();
    let mut pages = take_renders();
    pages.retain(|(root, reads)| *root == States::NAME && reads.iter().any(reads_key));
    let is_reading_page = |place: &Location| {
        let own = Read::File { environment: place.environment.clone(), path: place.path.clone() };
        pages.iter().any(|(_, reads)| reads.first().is_some_and(|first| **first == own))
    };
    let trials = if pages.is_empty() { vec![] } else { trials(renderer, key) };
    let reader = |chunk: &Chunk| {
        _ = renderer
            .compile
            .quietly(|| states::files::every_content(renderer, std::slice::from_ref(chunk)));
        let in_template = take_renders().iter().any(|(_, reads)| reads.iter().any(reads_key));
        let (name, arguments) = entry_of(chunk);
        let in_sls = is_reading_page(&chunk.sls_file)
            && trials.iter().any(|states| states.get(&name) != Some(&arguments));
        let names = |argument: &&str| {
            let paths = chunk.data.get(argument).map_or(&[][..], Value::one_or_many);
            paths.iter().any(|path| overlaps(&path.to_string(), key))
        };
        let ways = [in_sls.then_some("its SLS"), in_template.then_some("its template")];
        let ways = ways
            .into_iter()
            .flatten()
            .chain(["contents_pillar", "dataset_pillar"].into_iter().filter(names));
        let through = Some(ways.collect::<Vec<_>>().join(", ")).filter(|ways| !ways.is_empty())?;
        let (state, at) = (chunk.label(), renderer.shown(&chunk.place));
        Some(Value::from(map! { "state" => state, "at" => at, "through" => through }))
    };
    let chunks = &lowered.graph.chunks;
    let of_files = chunks.iter().filter(|chunk| is_reading_page(&chunk.sls_file));
    let files: BTreeSet<_> = of_files.map(|chunk| chunk.field("__sls__")).collect();
    map! {
        "read_in" => files.into_iter().collect::<Value>(),
        "read_by" => chunks.iter().filter_map(reader).collect::<Value>(),
    }
}
