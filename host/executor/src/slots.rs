//! Checks a state's slots before the run, and has the site work them out in the state's turn.

use hostctl_lowstate::slot::Slot;
use hostctl_lowstate::{Request, Result};
use hostctl_modules::{Context, dispatch};
use hostctl_value::Map;

/// Fails unless each function that these slots call exists. Says whether all are well formed.
pub fn validate(context: &Context, slots: &[String]) -> Result<bool> {
    let parsed: Vec<_> = slots.iter().filter_map(|text| Slot::parse(text)).collect();
    parsed.iter().try_for_each(|slot| dispatch::require(context, &slot.call.function))?;
    Ok(parsed.len() == slots.len())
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
