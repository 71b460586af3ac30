//! The `match` module, which tests target expressions against the minion.

use hostctl_lowstate::{Failure, Result};
use hostctl_minion::Minion;
use hostctl_minion::matcher::{MatchError, Matcher};

use crate::function::{Answer, in_guest, on_controller};
use crate::module::Module;
use crate::signature::Bound;

pub const MODULE: Module = Module {
    functions: &[
        in_guest(
            "match.filter_by",
            "lookup, tgt_type='compound', minion_id=None, merge=None, merge_lists=False, \
             default='default'",
        ),
        in_guest(
            "match.ifelse",
            "*args, tgt_type='compound', minion_id=None, merge=None, merge_lists=False",
        ),
        in_guest("match.search_by", "lookup, tgt_type='compound', minion_id=None"),
        on_controller("match.compound", BY_ID, |minion, arguments| {
            matches(minion, arguments, "compound")
        }),
        on_controller("match.glob", BY_ID, |minion, arguments| matches(minion, arguments, "glob")),
        on_controller("match.grain", BY_DATA, |minion, arguments| {
            matches(minion, arguments, "grain")
        }),
        on_controller("match.grain_pcre", BY_DATA, |minion, arguments| {
            matches(minion, arguments, "grain_pcre")
        }),
        on_controller("match.ipcidr", BY_DATA, |minion, arguments| {
            matches(minion, arguments, "ipcidr")
        }),
        on_controller("match.list", BY_ID, |minion, arguments| matches(minion, arguments, "list")),
        on_controller("match.pcre", BY_ID, |minion, arguments| matches(minion, arguments, "pcre")),
        on_controller("match.pillar", BY_DATA, |minion, arguments| {
            matches(minion, arguments, "pillar")
        }),
        on_controller("match.pillar_pcre", BY_DATA, |minion, arguments| {
            matches(minion, arguments, "pillar_pcre")
        }),
    ],
    ..Module::EMPTY
};

const BY_ID: &str = "tgt, minion_id=None";
const BY_DATA: &str = "tgt, delimiter=':'";

fn matches(minion: &Minion, arguments: Bound, kind: &str) -> Result<Answer> {
    let other_id =
        arguments.named.get("minion_id").filter(|id| id.is_truthy()).map(ToString::to_string);
    let mut matcher = Matcher::new(minion);
    matcher.id = other_id.as_deref().unwrap_or(matcher.id);
    matcher.delimiter = arguments.named.text("delimiter").unwrap_or(":");
    match matcher.matches(kind, &arguments["tgt"]) {
        Ok(found) => Ok(Answer::pure(found)),
        Err(MatchError::Malformed(cause)) => Ok(Answer {
            warning: Some(format!("a target given to match.{kind} matches no minion: {cause}")),
            ..Answer::pure(false)
        }),
        Err(refusal) => Err(Failure::new(refusal)),
    }
}
