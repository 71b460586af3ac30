//! Whether a state runs, given what became of those that it waits for.

use Requisite::*;
use hostctl_lowstate::Requisite;

use crate::record::Record;

/// What a state's requisites decide.
pub enum Verdict {
    /// The state runs. These are the watched chunks that changed.
    Run(Vec<usize>),
    Skip(&'static str),
    /// The state is blocked by these chunks, which failed.
    Blocked(Vec<usize>),
}

/// Decides whether a state runs, from the requisite, chunk and record of each that it waits for.
pub fn judge(awaited: &[(Requisite, usize, &Record)]) -> Verdict {
    let chunks = |kinds: &[Requisite], holds: fn(&Record) -> bool| -> Vec<usize> {
        let found =
            awaited.iter().filter(|(kind, _, record)| kinds.contains(kind) && holds(record));
        found.map(|(_, chunk, _)| *chunk).collect()
    };
    let any = |kinds: &[Requisite], holds| !chunks(kinds, holds).is_empty();
    let failed = |record: &Record| record.outcome.has_failed();
    let succeeded = |record: &Record| record.outcome.result == Some(true);
    let changed = |record: &Record| {
        record.has_changed && !record.outcome.has_failed() && !record.outcome.is_cosmetic
    };

    let mut blockers = chunks(&[Require, Watch, Prereq], failed);
    for kind in [RequireAny, WatchAny] {
        if !any(&[kind], |record| record.ran && !record.outcome.has_failed()) {
            blockers.extend(chunks(&[kind], failed));
        }
    }
    if !blockers.is_empty() {
        return Verdict::Blocked(blockers);
    }

    if any(&[Prereq], succeeded) {
        return match any(&[Prereq], |record| record.outcome.result.is_none()) {
            true => Verdict::Run(vec![]),
            false => Verdict::Skip("Not run, because nothing that it precedes is about to change"),
        };
    }
    let lacks_failure = any(&[OnFailAll], succeeded)
        || [OnFail, OnFailAny].into_iter().any(|kind| {
            any(&[kind], succeeded)
                && !any(&[kind], |record| record.ran && record.outcome.result != Some(true))
        });
    let saw_change = any(&[OnChanges, OnChangesAny], changed);
    let watched = chunks(&[Watch, WatchAny], changed);
    // In Salt, two kinds of change together outweigh an `onfail` that is not met.
    if lacks_failure && (!saw_change || watched.is_empty()) {
        Verdict::Skip("Not run, because its onfail requisites did not fail")
    } else if !saw_change && any(&[OnChanges, OnChangesAny], |_| true) {
        Verdict::Skip("Not run, because its onchanges requisites did not change")
    } else {
        Verdict::Run(watched)
    }
}
