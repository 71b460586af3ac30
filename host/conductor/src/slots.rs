//! Works out the slots of a run's states.

use hostctl_lowstate::slot::{Slot, filled, slots_in};
use hostctl_lowstate::{Failure, Fault, FaultKind, Handover, Returned};
use hostctl_value::{Map, Value};

use crate::link::Link;

impl Link<'_, '_> {
    /// The value of one slot of the chunk at `index`, which the chunk has from now on.
    pub(crate) fn evaluate_slot(&self, index: usize, text: &str) -> Result<Value, Failure> {
        let Some(slot) = Slot::parse(text) else { return Ok(text.into()) };
        let answer = self.call_plugin(Some(index), slot.call.clone());
        let answer = answer.map_err(|cause| cause.during("one of its slots failed"))?;
        let value = slot.value_of(Returned::from_answer(answer).value);
        let mut slots = self.slots.lock();
        let values = slots.entry(index).or_default();
        values.insert(text, value.clone());
        let chunk = filled(&self.lowstate.chunks[index], values);
        drop(slots);
        self.session().replace_chunk(index, chunk);
        Ok(value)
    }

    /// The chunk at `index` with the values of its slots, if any has been worked out.
    pub(crate) fn filled_chunk(&self, index: usize) -> Option<Map> {
        Some(filled(&self.lowstate.chunks[index], self.slots.lock().get(&index)?))
    }
}

/// Refuses a template whose text is made by a slot. A target could write that text, and it would be
/// rendered with the site's files and keys.
pub(crate) fn refuse_made_template(index: usize, chunk: &Map) -> Option<Handover> {
    let is_made = chunk.flag("template") && !slots_in(chunk.get("contents")).is_empty();
    is_made.then(|| {
        Handover::Refused(Fault {
            chunk: index,
            what: "renders the value of a slot, which is not supported on a target".into(),
            help: Some("pass the slot to the template in 'context'".into()),
            kind: FaultKind::Other,
        })
    })
}
