//! The config's answers for the functions that need a machine, where there is none.

use hostctl_lowstate::Call;
use hostctl_sandbox::{Answer, Problem, ProblemKind};
use hostctl_value::Value;

use super::{HostFunctions, described};
use crate::Machine;

impl HostFunctions {
    pub(super) fn has_fixture(&self, name: &str) -> bool {
        matches!(self.machine, Machine::Absent) && self.config.fixtures.contains(name)
    }

    /// The config's first answer whose key is the call's first argument, or a glob for it.
    pub(super) fn fixture(
        &self,
        Call { function, positional, keywords }: &Call,
    ) -> Result<Answer, Problem> {
        let name = function.trim_start_matches('|');
        let first = positional
            .first()
            .or(keywords.values().next())
            .map(Value::to_string)
            .unwrap_or_default();
        let is_for = |key: String| key == first || hostctl_data::glob::matches(&key, &first);
        let mut answers =
            self.config.fixtures.get(name).and_then(Value::as_map).into_iter().flatten();
        let (_, value) = answers.find(|(key, _)| is_for(key.to_string())).ok_or_else(|| {
            let help = format!(
                "give its answers in the config, as in `fixtures: {{'{name}': {{'*': ANSWER}}}}`"
            );
            let message =
                format!("{} needs a machine, and there is none here", described(function));
            Problem::new(message).of_kind(ProblemKind::NoMachine(function.clone())).with_help(help)
        })?;
        Ok(Answer { value: value.clone(), ..Answer::default() })
    }
}
