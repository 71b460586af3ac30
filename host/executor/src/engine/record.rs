//! What became of one state.

use std::time::Duration;

use hostctl_value::{Map, Value, map};
use jiff::ZonedDateTime;
use jiff::civil::Time;

use crate::lowstate::field;
use crate::plan::Outcome;
use crate::sources::redact;

const MASK: &str = "**********";

#[derive(Clone)]
pub struct Record {
    pub outcome: Outcome,
    /// Also true for a previewed change that has nothing to list.
    pub has_changed: bool,
    /// False if its requisites kept it from running.
    pub ran: bool,
    /// Whether `unless` or its kin stopped it.
    pub was_guarded: bool,
    pub position: usize,
    pub started: Time,
    pub duration: Duration,
}

impl Record {
    pub fn skipped(outcome: Outcome) -> Record {
        Record {
            outcome,
            has_changed: false,
            ran: false,
            was_guarded: false,
            position: 0,
            started: ZonedDateTime::now().time(),
            duration: Duration::ZERO,
        }
    }

    pub fn add_to(self, states: &mut Map, chunk: &Map, is_listener: bool) {
        let Outcome { result, mut comment, mut changes, warnings } = self.outcome;
        let [module, mut id, mut name, mut function] =
            ["state", "__id__", "name", "fun"].map(|key| field(chunk, key));
        // The name of such a state is a URL, which may hold a token.
        if ["git", "pip", "pkgrepo"].contains(&&*module) {
            for text in [&mut id, &mut name].into_iter().filter(|text| text.contains("http")) {
                *text = redact(text);
            }
        }
        if is_listener {
            (id, function) = (format!("listener_{id}"), "mod_watch".into());
        }
        if chunk.flag("no_log") {
            comment = MASK.into();
            changes.iter_mut().for_each(|(_, change)| *change = MASK.into());
        }
        let mut shown = map! {
            "name" => &name,
            "changes" => changes,
            "result" => result,
            "comment" => comment,
            "__sls__" => chunk.get("__sls__").cloned(),
            "__run_num__" => states.len(),
            "start_time" => format!("{:.6}", self.started),
            "duration" => self.duration.as_micros() as f64 / 1000.0,
            "__id__" => &id,
        };
        shown.extend((!warnings.is_empty()).then(|| ("warnings", Value::from(warnings))));
        shown.extend((!self.ran).then_some(("__state_ran__", false)));
        shown.extend(chunk.flag("parallel").then_some(("__parallel__", true)));
        states.insert([module, id, name, function].join("_|-"), shown);
    }
}
