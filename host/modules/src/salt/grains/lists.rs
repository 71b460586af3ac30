//! The states that add to a grain that is a list, or take from it.

use hostctl_lowstate::{Result, fail};
use hostctl_value::{Map, Value, map};

use super::functions::is_within_maps;
use super::store::{Key, store_grain};
use crate::arguments::arguments;
use crate::context::Context;
use crate::plan::Plan;
use crate::state::State;

arguments! {
    /// A list, and what is to be in it or not.
    pub struct Items { value: Value = Value::Null } with { key: Key }
}

impl Items {
    fn given(&self) -> &[Value] {
        self.value.as_list().unwrap_or(std::slice::from_ref(&self.value))
    }

    fn not_a_list<T>(&self) -> Result<T> {
        fail!("the grain {} is not a list", self.key.name)
    }

    /// Plans that the grain is `new`. With no `changes`, there is nothing to do.
    fn plan<'a>(
        &'a self,
        context: &'a Context,
        new: Vec<Value>,
        changes: Option<Map>,
    ) -> Result<Plan<'a>> {
        let (subject, path) = (format!("The grain {}", self.key.name), self.key.path());
        let Some(changes) = changes else {
            return Plan::unchanged(format_args!("{subject} is as wanted"));
        };
        if !is_within_maps(context, &path)? {
            fail!("{} is under a grain that is not a map", self.key.name);
        }
        Plan::change(subject, "changed", changes, move |_| {
            store_grain(context, &path, Some(new.into()))
        })
    }
}

arguments! {
    /// The state `grains.list_present`.
    pub struct ListPresent {} with { items: Items }
}

impl State for ListPresent {
    fn check<'a>(&'a self, context: &'a Context) -> Result<Plan<'a>> {
        let ListPresent { items } = self;
        let Value::List(mut list) = items.key.current(context)?.unwrap_or(Value::List(vec![]))
        else {
            return items.not_a_list();
        };
        let before = list.len();
        for item in items.given() {
            list.extend((!list.contains(item)).then(|| item.clone()));
        }
        let changes = map! { "new" => map! { &items.key.name => list.clone() } };
        let is_changed = list.len() > before;
        items.plan(context, list, is_changed.then_some(changes))
    }
}

arguments! {
    /// The state `grains.list_absent`.
    pub struct ListAbsent {} with { items: Items }
}

impl State for ListAbsent {
    fn check<'a>(&'a self, context: &'a Context) -> Result<Plan<'a>> {
        let ListAbsent { items } = self;
        let old = items.key.current(context)?.filter(Value::is_truthy);
        let Value::List(mut list) = old.unwrap_or(Value::List(vec![])) else {
            return items.not_a_list();
        };
        let take = |item| Some(list.remove(list.iter().position(|own| own == item)?));
        let deleted: Vec<_> = items.given().iter().filter_map(take).collect();
        items.plan(context, list, (!deleted.is_empty()).then(|| map! { "deleted" => deleted }))
    }
}

arguments! {
    /// The state `grains.append`.
    pub struct Append { convert: bool } with { items: Items }
}

impl State for Append {
    fn check<'a>(&'a self, context: &'a Context) -> Result<Plan<'a>> {
        let Append { convert, items } = self;
        let new = match items.key.current(context)? {
            None => fail!("there is no grain {}", items.key.name),
            Some(Value::List(list)) if list.contains(&items.value) => {
                return items.plan(context, list, None);
            }
            Some(Value::List(list)) => [&list, items.given()].concat(),
            // Salt would store the list under the whole name, colons and all.
            Some(_) if *convert && items.key.path().len() > 1 => {
                fail!("'convert' is not supported for a nested grain")
            }
            Some(other) if *convert => (!other.is_null())
                .then_some(other)
                .into_iter()
                .chain([items.value.clone()])
                .collect(),
            Some(_) => return items.not_a_list(),
        };
        items.plan(context, new, Some(map! { "added" => items.value.clone() }))
    }
}
