//! Turns `require_in` and its kin, and `use`, into extensions of the states that they change.

use std::cell::OnceCell;
use std::collections::HashMap;

use hostctl_sandbox::Problem;
use hostctl_value::{Map, Value, map};
use indexmap::IndexMap;

use super::budget::{LowstateBudget, REQUISITE, weight_of_map};
use super::declaration::{Declaration, argument};
use super::extend::{Finder, Lookup};
use super::high::High;
use super::verify;

pub const REVERSED: [&str; 7] =
    ["onchanges_in", "onfail_in", "prereq_in", "require_in", "use", "use_in", "watch_in"];

/// The arguments that `use` does not copy, besides those in [`REVERSED`].
const NOT_INHERITED: [&str; 8] =
    ["name", "names", "onchanges", "onfail", "onfail_stop", "prereq", "require", "watch"];

/// One module of one state.
#[derive(Clone, Copy)]
struct Call<'a> {
    id: &'a Value,
    module: &'a str,
    state: &'a Declaration,
}

/// The extensions that the highstate's reversed requisites and `use` arguments amount to.
pub fn as_extensions(
    high: &High,
    disabled: &[String],
    budget: &LowstateBudget,
) -> Result<Vec<(Value, Declaration)>, Problem> {
    let (finder, by_sls, by_name, extensions) = Default::default();
    let mut reverser = Reverser { high, budget, finder, by_sls, by_name, extensions };
    for (id, state) in &high.states {
        for (module, items) in state.modules() {
            for (key, entries) in items.one_or_many().iter().filter_map(argument) {
                if REVERSED.contains(&key) && !disabled.iter().any(|name| name == key) {
                    reverser.reverse(Call { id, module, state }, key, entries)?;
                }
            }
        }
    }
    Ok(reverser.extensions.into_iter().collect())
}

struct Reverser<'a> {
    high: &'a High,
    budget: &'a LowstateBudget,
    finder: Finder,
    /// The module and ID of each call, by its SLS.
    by_sls: OnceCell<HashMap<&'a str, Vec<(&'a str, &'a Value)>>>,
    /// The module and ID of the first call that has a `name`.
    by_name: OnceCell<HashMap<&'a Value, (&'a str, &'a Value)>>,
    extensions: IndexMap<Value, Declaration>,
}

impl<'a> Reverser<'a> {
    fn reverse(&mut self, call: Call<'a>, key: &str, entries: &'a Value) -> Result<(), Problem> {
        let requisite = key.trim_end_matches("_in");
        let budget = self.budget;
        let spend = |values| budget.spend(values).map_err(|what| call.state.fault(call.id, what));
        let checked = |module: &'a str| {
            if module.contains('.') {
                Err(call.state.fault(call.id, verify::dotted(key, module)))
            } else {
                Ok(module)
            }
        };
        for (module, name) in entries.as_map().into_iter().flatten() {
            self.add_requisite(
                name,
                checked(module.as_str().unwrap_or_default())?,
                requisite,
                call,
            );
        }
        // Salt goes over all the targets so far at each entry, so earlier ones get the requisite
        // again.
        let mut targets = Vec::new();
        for entry in entries.as_list().unwrap_or_default() {
            match argument(entry).or_else(|| self.resolve_bare(entry)) {
                None => continue,
                Some(("sls", name)) => targets = self.calls_of_sls(name),
                Some((module, name)) => targets.push((checked(module)?, name)),
            }
            spend(REQUISITE * targets.len())?;
            for &(module, name) in &targets {
                if requisite != "use" {
                    self.add_requisite(name, module, requisite, call);
                    continue;
                }
                for index in self.finder.find(&self.high.states, module, name, Lookup::Exact) {
                    let Some((id, state)) = self.high.states.get_index(index) else { continue };
                    let other = Call { id, module, state };
                    let (heir, source) = if key == "use" { (call, other) } else { (other, call) };
                    spend(weight_of_map(&source.state.body))?;
                    self.inherit(heir, source);
                }
            }
        }
        Ok(())
    }

    fn calls(&self) -> impl Iterator<Item = Call<'a>> + use<'a> {
        self.high.states.iter().flat_map(|(id, state)| {
            state.modules().map(move |(module, _)| Call { id, module, state })
        })
    }

    fn calls_of_sls(&self, name: &Value) -> Vec<(&'a str, &'a Value)> {
        let by_sls = self.by_sls.get_or_init(|| {
            let mut all = HashMap::<_, Vec<_>>::new();
            for call in self.calls() {
                all.entry(call.state.sls()).or_default().push((call.module, call.id));
            }
            all
        });
        name.as_str().and_then(|name| by_sls.get(name)).cloned().unwrap_or_default()
    }

    /// The module and ID for an entry with no module, which is an ID or else a `name`. Salt ignores
    /// one that is neither.
    fn resolve_bare(&self, entry: &Value) -> Option<(&'a str, &'a Value)> {
        if let Some((id, state)) = self.high.states.get_key_value(entry) {
            return Some((state.modules().next()?.0, id));
        }
        let by_name = self.by_name.get_or_init(|| {
            let mut all = HashMap::new();
            for call in self.calls() {
                for name in call.state.items(call.module).iter().filter_map(|item| item.get("name"))
                {
                    all.entry(name).or_insert((call.module, call.id));
                }
            }
            all
        });
        by_name.get(entry).copied()
    }

    fn additions(&mut self, id: &Value, module: &str, author: &Declaration) -> &mut Vec<Value> {
        let new = || Declaration {
            body: Map::new(),
            place: author.place.clone(),
            sls_file: author.sls_file.clone(),
            aliases: None,
        };
        match self
            .extensions
            .entry(id.clone())
            .or_insert_with(new)
            .body
            .or_insert(module, Value::List(vec![]))
        {
            Value::List(additions) => additions,
            _ => unreachable!("only lists are put here"),
        }
    }

    fn add_requisite(&mut self, target: &Value, module: &str, requisite: &str, source: Call) {
        let entry = Value::from(map! { source.module => source.id.clone() });
        let additions = self.additions(target, module, source.state);
        let listed = additions.iter_mut().find_map(|addition| {
            if let Value::Map(addition) = addition { addition.get_mut(requisite) } else { None }
        });
        match listed {
            Some(Value::List(entries)) => entries.push(entry),
            _ => additions.push(map! { requisite => vec![entry] }.into()),
        }
        let extension = &mut self.extensions[target];
        extension.body.insert("__sls__", source.state.sls());
        extension.place = source.state.place.clone();
    }

    fn inherit(&mut self, heir: Call, source: Call) {
        let single = |item: &&Value| item.as_map().is_some_and(|item| item.len() == 1);
        let own: Vec<&str> = heir
            .state
            .items(heir.module)
            .iter()
            .filter(single)
            .filter_map(argument)
            .map(|(key, _)| key)
            .collect();
        let is_inherited = |key: &str| {
            !REVERSED.contains(&key) && !NOT_INHERITED.contains(&key) && !own.contains(&key)
        };
        let inherited = source.state.items(source.module).iter().filter(single);
        let inherited =
            inherited.filter(|item| argument(item).is_some_and(|(key, _)| is_inherited(key)));
        self.additions(heir.id, heir.module, heir.state).extend(inherited.cloned());
    }
}
