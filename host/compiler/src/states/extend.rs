//! Applies `extend` declarations, and the reversed requisites that take their form.

use std::cell::OnceCell;
use std::collections::HashMap;

use hostctl_sandbox::Problem;
use hostctl_value::Value;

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
    by_argument: OnceCell<HashMap<(String, Value), Vec<usize>>>,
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
            let mut found = HashMap::<_, Vec<usize>>::new();
            for (index, state) in states.values().enumerate() {
                for (module, items) in state.modules() {
                    let single = items
                        .one_or_many()
                        .iter()
                        .filter_map(Value::as_map)
                        .filter(|item| item.len() == 1);
                    for value in
                        single.flat_map(|item| item.values()).filter(|value| value.is_scalar())
                    {
                        found.entry((module.to_owned(), value.clone())).or_default().push(index);
                    }
                }
            }
            found
        });
        by_argument.get(&(module.into(), name.clone())).cloned().unwrap_or_default()
    }
}

/// Merges each extension into the state that it names. `missing` is told of any that names no
/// state, or several.
pub fn apply(
    high: &mut High,
    extensions: Vec<(Value, Declaration)>,
    lookup: Lookup,
    missing: crate::renderer::Tolerate,
) -> Result<(), Problem> {
    let mut finder = Finder::default();
    for (name, extension) in extensions {
        let Some((module, _)) = extension.modules().next() else {
            return Err(extension.fault(&name, "is extended with nothing"));
        };
        let [index] = finder.find(&high.states, module, &name, lookup)[..] else {
            missing(not_found(high, &name, module, &extension, lookup))?;
            continue;
        };
        if high.excluded_sls().any(|excluded| excluded == extension.sls()) {
            continue;
        }
        if let Some((module, _)) = extension.modules().find(|(_, items)| items.as_list().is_none())
        {
            return Err(extension.fault(&name, format!("must give '{module}' a list")));
        }
        for (module, additions) in
            extension.body.into_iter().filter(|(module, _)| !is_internal(module))
        {
            if additions
                .one_or_many()
                .iter()
                .filter_map(argument)
                .any(|(_, value)| value.is_scalar())
            {
                finder = Finder::default();
            }
            let body = &mut high.states[index].body;
            match (body.get_key_mut(&module), additions) {
                (Some(Value::List(items)), Value::List(additions)) => {
                    additions.into_iter().for_each(|addition| add(items, addition))
                }
                (Some(_), _) => {}
                (None, additions) => _ = body.insert(module, additions),
            }
        }
    }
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
    high: &High,
    name: &Value,
    module: &str,
    extension: &Declaration,
    lookup: Lookup,
) -> Problem {
    let verb = if lookup == Lookup::Exact { "has a requisite that points at" } else { "extends" };
    let count = if Finder::default().find(&high.states, module, name, lookup).is_empty() {
        "no state"
    } else {
        "more than one state"
    };
    let help =
        hostctl_data::suggestion(&name.to_string(), high.states.keys().filter_map(Value::as_str));
    Problem::new(format!(
        "SLS '{}' {verb} '{module}: {name}', but {count} has that ID or name",
        extension.sls()
    ))
    .with_help(help.unwrap_or("include the SLS that declares it".into()))
    .at([extension.place.clone()])
}
