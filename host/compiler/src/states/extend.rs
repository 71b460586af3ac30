//! Applies `extend` declarations, and the reversed requisites that take their form.

use std::cell::OnceCell;
use std::collections::{BTreeMap, HashMap, HashSet};

use foldhash::fast::RandomState;
use hostctl_sandbox::Problem;
use hostctl_value::{Map, Value};

use super::budget::LowstateBudget;
use super::declaration::{Declaration, REQUISITES, argument, is_internal};
use super::high::{Declarations, High};

/// Whether a state that is found by its ID must also have the wanted module.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Lookup {
    /// An extension may add a module to a state that lacks it.
    IdSuffices,
    Exact,
}

/// Finds states by ID or, as Salt does, by the value of any argument.
#[derive(Default)]
pub struct Finder {
    by_argument: OnceCell<ByArgument>,
}

/// For a module and a value, how many arguments of each state have that value.
#[derive(Default)]
struct ByArgument(HashMap<(String, Value), BTreeMap<usize, usize>, RandomState>);

impl ByArgument {
    fn keys(state: &Declaration) -> impl Iterator<Item = (String, Value)> {
        state.modules().flat_map(|(module, items)| {
            let single = items.one_or_many().iter().filter_map(Value::as_map);
            let values = single.filter(|item| item.len() == 1).flat_map(Map::values);
            values.filter(|value| value.is_scalar()).map(|value| (module.to_owned(), value.clone()))
        })
    }

    fn add(&mut self, index: usize, state: &Declaration) {
        for key in ByArgument::keys(state) {
            *self.0.entry(key).or_default().entry(index).or_default() += 1;
        }
    }

    fn remove(&mut self, index: usize, state: &Declaration) {
        ByArgument::keys(state).for_each(|key| _ = self.0.entry(key).or_default().remove(&index));
    }
}

impl Finder {
    pub fn find(
        &self,
        states: &Declarations,
        module: &str,
        name: &Value,
        lookup: Lookup,
    ) -> Vec<usize> {
        if let Some((index, _, state)) = states.get_full(name)
            && (lookup == Lookup::IdSuffices || state.body.contains(module))
        {
            return vec![index];
        }
        let by_argument = self.by_argument.get_or_init(|| {
            let mut all = ByArgument::default();
            states.values().enumerate().for_each(|(index, state)| all.add(index, state));
            all
        });
        let found = by_argument.0.get(&(module.into(), name.clone())).into_iter().flatten();
        found.flat_map(|(index, count)| std::iter::repeat_n(*index, *count)).collect()
    }
}

/// Merges each extension into the state that it names. `missing` is told of any that names no
/// state, or several.
pub fn apply(
    high: &mut High,
    extensions: Vec<(Value, Declaration)>,
    lookup: Lookup,
    budget: &LowstateBudget,
    missing: crate::renderer::Tolerate,
) -> Result<(), Problem> {
    let mut finder = Finder::default();
    let excluded: HashSet<String> = high.excluded_sls().map(String::from).collect();
    for (name, extension) in extensions {
        let Some((module, _)) = extension.modules().next() else {
            return Err(extension.fault(&name, "is extended with nothing"));
        };
        let found = finder.find(&high.states, module, &name, lookup);
        let [index] = found[..] else {
            let ids = high.states.keys().filter_map(Value::as_str);
            let help = budget.suggestion(&name.to_string(), ids);
            let problem = not_found(&name, module, &extension, lookup, found.len());
            missing(problem.with_help(help.unwrap_or("include the SLS that declares it".into())))?;
            continue;
        };
        if excluded.contains(extension.sls()) {
            continue;
        }
        if let Some((module, _)) = extension.modules().find(|(_, items)| items.as_list().is_none())
        {
            return Err(extension.fault(&name, format!("must give '{module}' a list")));
        }
        let state = &mut high.states[index];
        if let Some(by_argument) = finder.by_argument.get_mut() {
            by_argument.remove(index, state);
        }
        for (module, additions) in
            extension.body.into_iter().filter(|(module, _)| !is_internal(module))
        {
            let body = &mut state.body;
            match (body.get_key_mut(&module), additions) {
                (Some(Value::List(items)), Value::List(additions)) => {
                    additions.into_iter().for_each(|addition| add(items, addition))
                }
                (Some(_), _) => {}
                (None, additions) => _ = body.insert(module, additions),
            }
        }
        if let Some(by_argument) = finder.by_argument.get_mut() {
            by_argument.add(index, state);
        }
    }
    high.was_searched |= finder.by_argument.get().is_some();
    Ok(())
}

/// Adds one item of an extension to a state. A function replaces the function, a requisite list
/// grows, and any other argument replaces its namesake.
fn add(items: &mut Vec<Value>, addition: Value) {
    let mut placed = false;
    for item in items.iter_mut() {
        match (argument(&addition), argument(item)) {
            (Some((key, Value::List(more))), Some((old, _)))
                if key == old && REQUISITES.contains(&key) =>
            {
                if let Value::Map(item) = item
                    && let Some(Value::List(entries)) = item.get_mut(key)
                {
                    entries.extend_from_slice(more);
                }
            }
            (Some((key, _)), Some((old, _))) if key == old => *item = addition.clone(),
            (Some(("name", _)), Some(("names", _))) => {
                *item = addition.clone();
                continue;
            }
            _ if addition.as_str().is_some() && item.as_str().is_some() => *item = addition.clone(),
            _ => continue,
        }
        placed = true;
    }
    if !placed {
        items.push(addition);
    }
}

fn not_found(
    name: &Value,
    module: &str,
    extension: &Declaration,
    lookup: Lookup,
    found: usize,
) -> Problem {
    let verb = if lookup == Lookup::Exact { "has a requisite that points at" } else { "extends" };
    let count = if found == 0 { "no state" } else { "more than one state" };
    Problem::new(format!(
        "SLS '{}' {verb} '{module}: {name}', but {count} has that ID or name",
        extension.sls()
    ))
    .at([extension.place.clone()])
}
