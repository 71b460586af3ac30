//! What became of one state.

use std::time::Duration;

use hostctl_lowstate::{Outcome, field, function_of, redact};
use hostctl_modules::table;
use hostctl_value::{Map, Value, map};
use jiff::ZonedDateTime;
use jiff::civil::Time;

const MASK: &str = "**********";

/// One state's outcome, and how and when it ran.
#[derive(Clone)]
pub struct Record {
    pub outcome: Outcome,
    /// Whether the state changed anything. Also true for a previewed change with nothing to list.
    pub has_changed: bool,
    /// Whether the state ran, which is false if its requisites kept it from running.
    pub ran: bool,
    /// Whether `onlyif`, `unless` or `creates` stopped the state.
    pub is_skipped_by_condition: bool,
    /// The state's `name`, if a slot has made it.
    pub name: Option<Value>,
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
            is_skipped_by_condition: false,
            name: None,
            position: 0,
            started: ZonedDateTime::now().time(),
            duration: Duration::ZERO,
        }
    }

    /// Adds this record to a run's results, under Salt's key and in Salt's shape.
    pub fn add_to(self, states: &mut Map, chunk: &Map, is_listener: bool) {
        let Outcome { result, mut comment, mut changes, warnings, is_cosmetic } = self.outcome;
        let [module, mut id, mut name, mut function] =
            ["state", "__id__", "name", "fun"].map(|key| field(chunk, key));
        // The key keeps the text of a slot, as in Salt.
        let mut shown_name = self.name.map_or_else(|| name.clone(), |made| made.to_string());
        if table::state(&function_of(chunk)).is_some_and(|state| state.is_named_by_url) {
            let texts = [&mut id, &mut name, &mut shown_name];
            for text in texts.into_iter().filter(|text| text.contains("http")) {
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
            "name" => shown_name,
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
        shown.extend(is_cosmetic.then_some(("skip_req", true)));
        shown.extend((!self.ran).then_some(("__state_ran__", false)));
        shown.extend(chunk.flag("parallel").then_some(("__parallel__", true)));
        states.insert([module, id, name, function].join("_|-"), shown);
    }
}
