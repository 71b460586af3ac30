//! Finds the arguments of a written state that its native function lacks.

use hostctl_executor::handover::is_for_salt;
use hostctl_lowstate::slot::slots_in;
use hostctl_lowstate::{FailureKind, FaultKind, Lowstate, Settings};
use hostctl_modules::catalog;
use hostctl_value::{Map, Value};

use super::outline::{COMPUTED, Declared};
use crate::check::{DryRunTree, is_known_to_salt};
use crate::salt_names;

/// What can be done about an argument that a native function does not take.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Lack {
    /// Salt's version of the state takes over.
    HandedOver,
    Unsupported,
    /// Salt does not have it either.
    Unknown,
}

/// The state as a chunk of the lowstate.
pub fn chunk_of(state: &Declared) -> Map {
    let (module, function) = state.function.split_once('.').unwrap_or_default();
    let mut chunk = state.arguments.clone();
    chunk.remove("names");
    chunk.extend([("state", module), ("fun", function)]);
    chunk
}

/// Each lacking argument, or with no name the refusal of a value, with what the executor says of it.
/// The executor stops at a state's first fault, so each is mended in turn.
pub fn lacking(state: &Declared) -> Vec<(String, Lack, Option<String>)> {
    let stand_ins: [Value; 3] = ["/x".into(), "1".into(), Map::new().into()];
    let mut chunk = chunk_of(state);
    // The executor would put off its judgement of a state with a slot.
    let slots = chunk.iter_mut().filter(|(_, value)| !slots_in([&**value]).is_empty());
    slots.for_each(|(_, value)| *value = COMPUTED.into());
    let (mut lowstate, tree) = (Lowstate::of_one(chunk), DryRunTree::default());
    let (mut found, mut mended) = (Vec::new(), Vec::new());
    while let Some(fault) =
        hostctl_executor::inspect(&lowstate, &tree, &Settings::default(), &tree).pop()
    {
        let in_salt = if is_for_salt(&lowstate.chunks, &fault) {
            Lack::HandedOver
        } else {
            Lack::Unsupported
        };
        let chunk = &mut lowstate.chunks[0];
        match fault.kind {
            FaultKind::UnknownArgument(name) => {
                let is_salts = salt_names::state_takes(&state.function, &name)
                    || catalog::takes_any_argument(&state.function);
                chunk.remove(&name);
                found.push((name, if is_salts { in_salt } else { Lack::Unknown }, fault.help));
            }
            FaultKind::WrongArguments(FailureKind::WrongValue(name)) => {
                let tries = mended.iter().filter(|earlier| **earlier == name).count();
                let Some(value) = chunk.remove(&name) else { break };
                let is_written = value.is_scalar() && !value.to_string().starts_with(COMPUTED);
                if tries == 0 && is_written && is_known_to_salt(&name, &value) {
                    found.push((name.clone(), in_salt, Some(format!("it {}", fault.what))));
                }
                chunk.extend(stand_ins.get(tries).map(|next| (&name, next.clone())));
                mended.push(name);
            }
            // An orchestration's steps refuse to be plain states.
            FaultKind::WrongArguments(FailureKind::Unsupported)
                if !state.function.starts_with("salt.") =>
            {
                found.push((String::new(), in_salt, Some(format!("it {}", fault.what))));
                break;
            }
            _ => break,
        }
    }
    found
}
