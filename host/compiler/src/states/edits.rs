//! Says whether two results of one SLS differ only in arguments that lowering just passes on.

use std::collections::HashSet;

use hostctl_value::{Map, Value};

use super::declaration::{REQUISITES, is_internal};
use super::reverse::REVERSED;
use crate::renderer::RenderedSls;

/// The arguments that lowering reads or writes, besides requisites and Salt's own keys.
const READ_BY_LOWERING: [&str; 6] = ["fun", "listen_in", "name", "names", "order", "state"];

/// A new value for one argument of one state.
pub struct Edit {
    pub id: Value,
    pub module: String,
    pub argument: Value,
    pub value: Value,
}

/// Which arguments of one highstate go into its chunks just as they are, and decide nothing else.
#[derive(Default)]
pub struct Editable {
    /// None is, if values can pass from one state to another, or one state can pose as another.
    includes_any: bool,
    /// The arguments that an `extend` or an entry of `names` sets, for any state.
    overridden: HashSet<String>,
    /// No scalar is, if a state was looked for among the values of arguments.
    includes_scalars: bool,
    /// The most chunks that one call can give.
    pub widest: usize,
}

impl Editable {
    pub fn of<'a>(all: impl Iterator<Item = &'a RenderedSls>, was_searched: bool) -> Editable {
        let mut editable =
            Editable { includes_scalars: !was_searched, widest: 1, ..Editable::default() };
        editable.includes_any = editable.survey(all).is_some();
        editable
    }

    fn survey<'a>(&mut self, all: impl Iterator<Item = &'a RenderedSls>) -> Option<()> {
        let mut ids = HashSet::new();
        for (id, body) in all.flat_map(|sls| &sls.data) {
            match id.as_str() {
                Some("include" | "exclude") => {}
                Some("extend") => {
                    let mut calls =
                        body.as_map()?.values().filter_map(Value::as_map).flat_map(Map::values);
                    calls.try_for_each(|items| self.note(items, true))?;
                }
                _ if !ids.insert(id) => return None,
                _ => {
                    let mut calls = body.as_map().into_iter().flat_map(Map::values);
                    calls.try_for_each(|items| self.note(items, false))?;
                }
            }
        }
        Some(())
    }

    fn note(&mut self, items: &Value, overrides: bool) -> Option<()> {
        for (key, value) in items.one_or_many().iter().filter_map(Value::as_map).flatten() {
            match key.as_str() {
                Some("use" | "use_in") => return None,
                Some("state") if overrides => return None,
                Some("names") => {
                    self.widest = self.widest.max(value.one_or_many().len());
                    let entries = value.one_or_many().iter().filter_map(Value::as_map);
                    entries.flat_map(Map::values).try_for_each(|own| self.note(own, true))?;
                }
                _ if is_internal(key) => return None,
                Some(key) if overrides => _ = self.overridden.insert(key.into()),
                _ => {}
            }
        }
        Some(())
    }

    /// The edits that turn `old` into `new`, or `None` if it takes more than edits.
    pub fn compare(&self, old: &RenderedSls, new: &RenderedSls) -> Option<Vec<Edit>> {
        let mut edits = Vec::new();
        (old.has_same_places(new) && is_identical(&old.aliases, &new.aliases)).then_some(())?;
        for (id, old, new) in changed_entries(&old.data, &new.data)? {
            let is_state =
                !matches!(id.as_str()?, "include" | "exclude" | "extend") && !is_internal(id);
            for (call, old, new) in
                changed_entries(old.as_map().filter(|_| is_state)?, new.as_map()?)?
            {
                let module =
                    call.as_str().filter(|call| !call.starts_with('_'))?.split('.').next()?;
                let (old, new) = (old.as_list()?, new.as_list()?);
                (old.len() == new.len()).then_some(())?;
                for (before, after) in old.iter().zip(new).filter(|(a, b)| !is_identical(a, b)) {
                    // An `extend` replaces an item by its first key, and so drops any other.
                    let before = before.as_map().filter(|item| item.len() == 1)?;
                    for (argument, before, after) in changed_entries(before, after.as_map()?)? {
                        let times = old.iter().filter_map(|item| item.as_map()?.get_key(argument));
                        (times.count() == 1 && self.allows(argument.as_str()?, [before, after]))
                            .then_some(())?;
                        let (id, argument, value) = (id.clone(), argument.clone(), after.clone());
                        edits.push(Edit { id, module: module.into(), argument, value });
                    }
                }
            }
        }
        Some(edits)
    }

    fn allows(&self, argument: &str, values: [&Value; 2]) -> bool {
        let mut read = READ_BY_LOWERING.iter().chain(&REQUISITES).chain(&REVERSED);
        self.includes_any
            && !read.any(|name| *name == argument)
            && !self.overridden.contains(argument)
            && (self.includes_scalars || !values.iter().any(|value| value.is_scalar()))
    }
}

/// The keys whose values differ, with both values. The maps must have the same keys in the same order.
fn changed_entries<'a>(
    old: &'a Map,
    new: &'a Map,
) -> Option<impl Iterator<Item = (&'a Value, &'a Value, &'a Value)>> {
    let has_same_keys = are_identical(old.keys(), new.keys());
    let entries = old.iter().zip(new.values()).map(|((key, old), new)| (key, old, new));
    has_same_keys.then(|| entries.filter(|(_, old, new)| !is_identical(old, new)))
}

/// Stricter than `==`, for which `1` is `true` and a map has no order.
fn is_identical(one: &Value, other: &Value) -> bool {
    match (one, other) {
        (Value::List(a), Value::List(b)) => are_identical(a.iter(), b.iter()),
        (Value::Map(a), Value::Map(b)) => {
            a.shares_entries_with(b)
                || (are_identical(a.keys(), b.keys()) && are_identical(a.values(), b.values()))
        }
        (Value::Float(a), Value::Float(b)) => a.to_bits() == b.to_bits(),
        _ => std::mem::discriminant(one) == std::mem::discriminant(other) && one == other,
    }
}

fn are_identical<'a, I: ExactSizeIterator<Item = &'a Value>>(these: I, those: I) -> bool {
    these.len() == those.len() && these.zip(those).all(|(a, b)| is_identical(a, b))
}
