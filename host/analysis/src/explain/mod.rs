//! Says where a pillar key or a state came from.

mod readers;

use hostctl_compiler::renderer::StateRenderer;
use hostctl_compiler::states::{self, Chunk, Lowered};
use hostctl_compiler::trace::{Entry, Purpose, Setter};
use hostctl_compiler::{Compile, Report};
use hostctl_minion::matcher::follow;
use hostctl_sandbox::{Minion, Problem};
use hostctl_value::{Map, Value, map};

/// Where a pillar key or a state came from.
pub struct Explanation {
    /// What is known, under the keys `pillar`, `states` or both.
    pub facts: Map,
    /// The secrets that the compile met, which output must mask.
    pub secrets: Vec<String>,
}

fn describe(entry: &Entry) -> Value {
    map! { "target" => &entry.expression, "environment" => &entry.environment, "at" => &entry.shown_place }.into()
}

fn describe_setter(Setter { source, place, entry, value }: &Setter) -> Value {
    let mut facts = map! { "source" => source };
    facts.extend(place.as_ref().map(|place| ("at", place)));
    facts.extend(entry.as_ref().map(|entry| ("top_entry", describe(entry))));
    facts.insert("value", value.clone());
    facts.into()
}

/// Explains `key`, which is a path in pillar, with colons, or a state's ID.
pub fn explain(original: &Compile, key: &str) -> Result<Explanation, Report> {
    let compile = original.traced(Purpose::Explain(key.split(':').map(String::from).collect()));
    let minion = compile.with_pillar()?;
    let mut facts = Map::new();
    let of_states = compile.states_of(minion.clone(), &[], |renderer, tops| {
        let lowered = states::lower(renderer, &[], tops)?;
        Ok((readers::of_key(renderer, &lowered, key), of_state(renderer, &lowered, key), lowered))
    });
    let trace = compile.take_trace();
    if let Some(mut of_key) = of_pillar(&minion, key, &trace.setters) {
        match &of_states {
            Ok((readers, ..)) => of_key.extend(readers.clone()),
            Err(report) => original
                .warn(report.clone().with_note("so it is unknown which states read the key")),
        }
        facts.insert("pillar", of_key);
    }
    match of_states {
        Ok((_, found, _)) if !found.is_empty() => _ = facts.insert("states", found),
        _ if !facts.is_empty() => {}
        Err(report) => return Err(report),
        Ok((.., lowered)) => {
            let ids = lowered.graph.chunks.iter().map(|chunk| chunk.field("__id__"));
            let keys = minion.pillar.keys().map(Value::to_string);
            let problem =
                Problem::new(format!("the minion has no pillar key and no state '{key}'"));
            let problem = problem.with_help(hostctl_data::suggestion(key, ids.chain(keys)));
            return Err(Report::new(problem, &original.site.roots().states)
                .with_note(&original.pillar_origin()));
        }
    }
    Ok(Explanation { facts, secrets: trace.secrets })
}

fn of_pillar(minion: &Minion, key: &str, setters: &[Setter]) -> Option<Map> {
    let value = follow(&minion.pillar, key, ":");
    if value.is_none() && setters.is_empty() {
        return None;
    }
    // A map or a list that differs from the last setter's was merged from the final run of setters
    // of its kind.
    let sharing = match (value, setters.last()) {
        (Some(value), Some(last)) if !value.is_scalar() && *value != last.value => {
            setters.iter().rev().take_while(|setter| setter.value.kind() == value.kind()).count()
        }
        _ => usize::from(value.is_some()).min(setters.len()),
    };
    let (overridden, winners) = setters.split_at(setters.len() - sharing);
    let mut facts = map! { "key" => key };
    match value {
        Some(value) => facts.insert("value", value.clone()),
        None => facts.insert("absent", "a key above it was replaced"),
    };
    for (heading, setters) in [("set_by", winners), ("overrode", overridden)] {
        facts.insert(heading, setters.iter().rev().map(describe_setter).collect::<Value>());
    }
    Some(facts)
}

fn of_state(
    renderer: &StateRenderer,
    Lowered { graph, extensions, .. }: &Lowered,
    id: &str,
) -> Vec<Value> {
    let own = graph.chunks.iter().enumerate().filter(|(_, chunk)| chunk.field("__id__") == id);
    let describe_chunk = |(node, chunk): (usize, &Chunk)| {
        let is_extended = |(name, _): &&(String, _)| *name == id || *name == chunk.field("name");
        let extended =
            extensions.iter().filter(is_extended).map(|(_, place)| renderer.shown(place));
        let includers = chunk.data.get("__sls_included_from__").map_or(&[][..], Value::one_or_many);
        let chain: Vec<_> =
            includers.iter().rev().map(Value::to_string).chain([chunk.field("__sls__")]).collect();
        let entry = renderer.compile.note(|trace| {
            let given = |environment: &str| {
                trace
                    .entries
                    .iter()
                    .find(|entry| !entry.is_pillar && entry.gives(environment, &chain[0]))
            };
            given(&chunk.field("__env__"))
                .or_else(|| renderer.view().environments().find_map(given))
                .map(describe)
        });
        let awaited = graph.step(node).waits_for.into_iter().map(|(requisite, other)| {
            let other = &graph.chunks[other];
            map! { "requisite" => states::requisite_name(requisite), "state" => other.label(), "at" => renderer.shown(&other.place) }
        });
        Value::from(map! {
            "state" => chunk.label(),
            "name" => chunk.field("name"),
            "declared_at" => renderer.shown(&chunk.place),
            "extended_at" => extended.collect::<Value>(),
            "top_entry" => entry.flatten(),
            "included_through" => chain,
            "waits_for" => awaited.collect::<Value>(),
        })
    };
    own.map(describe_chunk).collect()
}
