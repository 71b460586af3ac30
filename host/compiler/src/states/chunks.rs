//! Splits the highstate into chunks: one call of one state function, for one name.

use std::borrow::Cow;
use std::fmt;
use std::sync::Arc;

use hostctl_data::glob;
use hostctl_sandbox::{Location, Problem};
use hostctl_value::{Map, Value};
use indexmap::IndexSet;

use super::budget::{LowstateBudget, weight_of_map};
use super::declaration::Declaration;
use super::high::High;

/// One call of a state function, with the place where it was written.
#[derive(Clone)]
pub struct Chunk {
    pub data: Map,
    pub place: Location,
    /// The SLS that declares the state. `place` may be in a file that this one imports.
    pub sls_file: Arc<Location>,
    pub aliases: Option<Arc<Value>>,
    /// The chunk's position in a `names` list, counted from 1, or 0 if it is in none.
    pub name_number: usize,
}

impl Chunk {
    /// A field as text, which is empty if the field is missing.
    pub fn field(&self, key: &str) -> String {
        self.data.get(key).map(Value::to_string).unwrap_or_default()
    }

    /// These fields in one string, with `between` between them.
    pub fn joined<const N: usize>(&self, keys: [&str; N], between: &str) -> String {
        keys.map(|key| self.data.get(key).map_or(Cow::Borrowed(""), text_of)).join(between)
    }

    /// The chunk's function and ID, such as `file.managed: motd`.
    pub fn label(&self) -> String {
        format!("{}: {}", hostctl_lowstate::function_of(&self.data), self.field("__id__"))
    }

    pub fn is_call_of(&self, module: &str, function: &str) -> bool {
        self.data.text("state") == Some(module) && self.data.text("fun") == Some(function)
    }

    /// A problem at this chunk's place. `what` continues "the state 'ID' in SLS 'name' ".
    pub fn fault(&self, what: impl fmt::Display) -> Problem {
        let (id, sls) = (self.field("__id__"), self.data.text("__sls__"));
        // The chunk of `state.single` comes from no file.
        let origin = sls.map(|sls| format!(" in SLS '{sls}'")).unwrap_or_default();
        Problem::new(what)
            .about(format_args!("the state '{id}'{origin}"))
            .at(sls.map(|_| self.place.clone()))
    }
}

pub fn text_of(value: &Value) -> Cow<'_, str> {
    value.as_str().map_or_else(|| value.to_string().into(), Cow::Borrowed)
}

/// Splits a highstate into chunks, leaving out those whose function matches a glob in `disabled`.
/// `reacts` says whether a chunk's module has `mod_watch`.
pub fn split(
    high: &High,
    disabled: &[Value],
    budget: &LowstateBudget,
    mut reacts: impl FnMut(&Map) -> bool,
) -> Result<Vec<Chunk>, Problem> {
    let mut chunks = Vec::new();
    for (id, state) in &high.states {
        for (module, items) in state.modules() {
            split_call(id, state, module, items.one_or_many(), budget, &mut chunks)?;
        }
    }
    for pattern in disabled {
        chunks.retain(|chunk| {
            !glob::matches(&pattern.to_string(), &chunk.joined(["state", "fun"], "."))
        });
    }
    chunks.iter_mut().for_each(|chunk| require_instead_of_watch(&mut chunk.data, &mut reacts));
    Ok(chunks)
}

fn split_call(
    id: &Value,
    state: &Declaration,
    module: &str,
    items: &[Value],
    budget: &LowstateBudget,
    chunks: &mut Vec<Chunk>,
) -> Result<(), Problem> {
    let Some(function) = items.iter().find_map(Value::as_str) else { return Ok(()) };
    // With room for the keys that Salt adds to the arguments.
    let mut data = Map::with_capacity(items.len() + 7);
    data.extend([("state", module.into()), ("name", id.clone())]);
    data.extend(
        ["__sls__", "__env__", "__sls_included_from__"]
            .into_iter()
            .filter_map(|key| Some((key, state.body.get(key)?.clone()))),
    );
    data.insert("__id__", id.clone());
    let mut names = IndexSet::new();
    for (key, value) in items.iter().filter_map(Value::as_map).flatten() {
        match key.as_str() {
            Some("names") => names.extend(value.one_or_many()),
            Some("state") => {}
            Some("name") if value.as_str().is_none() => _ = data.insert("name", id.clone()),
            _ => _ = data.insert(key.clone(), value.clone()),
        }
    }
    let copies = weight_of_map(&data).saturating_mul(names.len().max(1));
    budget.spend(copies).map_err(|what| state.fault(id, what))?;
    let mut push = |mut data: Map, name_number| {
        data.insert("fun", function);
        chunks.push(Chunk {
            data,
            place: state.place.clone(),
            sls_file: state.sls_file.clone(),
            aliases: state.aliases.clone(),
            name_number,
        });
    };
    for (index, entry) in names.iter().enumerate() {
        let (name, arguments) = entry
            .as_map()
            .and_then(Map::first)
            .map_or((*entry, Some(&[][..])), |(name, own)| (name, own.as_list()));
        let arguments = arguments
            .and_then(|arguments| arguments.iter().map(Value::as_map).collect::<Option<Vec<_>>>());
        let arguments = arguments.filter(|_| name.is_scalar());
        let arguments = arguments.ok_or_else(|| {
            state.fault(id, "must list names, or `name: [arguments]` pairs, under 'names'")
        })?;
        let mut data = data.clone();
        data.insert("name", name.clone());
        data.extend(arguments.into_iter().flat_map(Map::clone));
        push(data, index + 1);
    }
    if names.is_empty() {
        push(data, 0);
    }
    Ok(())
}

fn require_instead_of_watch(data: &mut Map, reacts: &mut impl FnMut(&Map) -> bool) {
    let has_watch = data.contains("watch") || data.contains("watch_any");
    if !has_watch || reacts(data) {
        return;
    }
    for (watch, require) in [("watch", "require"), ("watch_any", "require_any")] {
        if let Some(watched) = data.remove(watch)
            && let Value::List(required) = data.or_insert(require, Value::List(vec![]))
        {
            required.extend_from_slice(watched.one_or_many());
        }
    }
}
