//! What an orchestration may do inside a server, where its author is a tenant: reach that tenant's
//! minions, and never the server's machine.

use hostctl_api::Operator;
use hostctl_compiler::{Callable, Session};
use hostctl_lowstate::{Lowstate, function_of};
use hostctl_value::Value;

use crate::Conductor;
use crate::reply::{JobError, Result};

const STATES: &str = "salt.function salt.runner salt.state salt.wait_for_event test.configurable_test_state \
    test.fail_with_changes test.fail_without_changes test.nop test.show_notification \
    test.succeed_with_changes test.succeed_without_changes";

/// The arguments that touch no machine. Any other, such as `unless`, may run a command here.
const ARGUMENTS: &str = "allow_fail arg batch changes comment concurrent data event_id exclude expect_minions \
    expr_form fail_minions failhard fun highstate id_list jid kwarg listen minion mods name onchanges \
    onchanges_any onfail onfail_all onfail_any order parallel pillar pillarenv prereq prerequired queue \
    require require_any result retry saltenv sls state subset tag test text tgt tgt_type timeout use \
    warnings watch watch_any";

fn is_in(list: &str, word: &str) -> bool {
    list.split_whitespace().any(|each| each == word)
}

impl Conductor {
    /// Lets orchestrations reach a master's minions, and nothing else.
    pub fn confined_to(self, operator: Operator) -> Conductor {
        Conductor { is_confined: true, ..self.reaching(operator) }
    }
}

pub fn refusal(what: impl std::fmt::Display) -> JobError {
    JobError::Other(format!(
        "{what} is refused in an orchestration that the server runs, since it could reach the server's machine; \
         `hostctl orchestrate` allows it"
    ))
}

/// Refuses a whole run if any of its states could do more than direct minions.
pub fn check(session: &Session, lowstate: &Lowstate) -> Result<()> {
    for chunk in &lowstate.chunks {
        let (function, id) = (function_of(chunk), chunk.get("__id__").cloned().unwrap_or_default());
        if !is_in(STATES, &function) || session.has_provider(Callable::State, &function)? {
            return Err(refusal(format_args!("{function}, in '{id}',")));
        }
        for (key, value) in chunk {
            let key = key.to_string();
            let is_known = is_in(ARGUMENTS, key.trim_end_matches("_in"))
                || is_in("__env__ __id__ __sls__ __sls_included_from__", &key);
            if !is_known || Value::to_string(value).contains("__slot__") {
                return Err(refusal(format_args!("'{key}', in '{id}',")));
            }
        }
    }
    Ok(())
}
