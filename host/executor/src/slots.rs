//! Checks a state's slots before the run, and has the site work them out in the state's turn.

use hostctl_lowstate::slot::{Slot, may_have_slot};
use hostctl_lowstate::{Failure, FailureKind, Request, Result};
use hostctl_modules::{Context, dispatch};
use hostctl_value::{Map, Value};

/// Fails unless each function that these slots call exists. Says whether all are well formed.
pub fn validate(context: &Context, slots: &[String]) -> Result<bool> {
    let parsed: Vec<_> = slots.iter().filter_map(|text| Slot::parse(text)).collect();
    parsed.iter().try_for_each(|slot| dispatch::require(context, &slot.call.function))?;
    Ok(parsed.len() == slots.len())
}

/// Reads a chunk before its slots are known. Where a slot's text will not do, a value of the wanted
/// kind stands in, so that the state can say which other arguments it takes.
pub fn read_with_stand_ins<T>(chunk: &Map, read: impl Fn(&Map) -> Result<T>) -> Result<T> {
    let stand_ins = ["/".into(), 1.into(), "jinja".into(), Value::Null];
    let (mut tried, mut keys) = (chunk.clone(), Vec::new());
    loop {
        let result = read(&tried);
        let Err(Failure { kind: FailureKind::WrongValue(key), .. }) = &result else {
            return result;
        };
        let next = stand_ins.get(keys.iter().filter(|earlier| *earlier == key).count());
        match next.filter(|_| chunk.get(key).is_some_and(may_have_slot)) {
            Some(next) => tried.insert(key, next.clone()),
            None => return result,
        };
        keys.push(key.clone());
    }
}

/// The value of each slot, by its text.
pub fn evaluate(context: &Context, slots: &[String]) -> Result<Map> {
    let mut values = Map::new();
    for text in slots {
        if !values.contains(text) {
            values.insert(text, context.ask(Request::Slot { text: text.clone() })?);
        }
    }
    Ok(values)
}
