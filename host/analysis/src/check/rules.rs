//! The rules of `check`, and which of them an error breaks.

use hostctl_compiler::Report;
use hostctl_sandbox::ProblemKind;
use hostctl_store::Kind;

use crate::salt_names;

/// How grave a finding is, the gravest first.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Severity {
    Error,
    Warning,
    Note,
}

/// One kind of fault that `check` reports.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Rule {
    pub name: &'static str,
    pub severity: Severity,
    pub about: &'static str,
}

macro_rules! rules {
    ($($constant:ident: $severity:ident $name:literal $about:literal,)*) => {
        impl Rule {
            $(pub const $constant: Rule = Rule { name: $name, severity: Severity::$severity, about: $about };)*
            pub const ALL: &[Rule] = &[$(Rule::$constant),*];
        }
    };
}

rules! {
    RENDER: Error "render" "A file does not render, or its data has the wrong shape",
    UNKNOWN_FUNCTION: Error "unknown-function" "Neither Salt nor the tree has the state function",
    UNKNOWN_ARGUMENT: Error "unknown-argument" "The state function has no such argument",
    WRONG_ARGUMENT: Error "wrong-argument" "An argument is missing, or of the wrong kind",
    MISSING_REQUISITE: Error "missing-requisite" "A requisite or an extension names no state",
    CYCLE: Error "cycle" "Requisites form a cycle",
    MISSING_SOURCE: Error "missing-source" "A salt:// source does not exist",
    FILE_CONFLICT: Error "file-conflict" "Two states give one file different contents, owners or modes",
    FILE_OVERLAP: Warning "file-overlap" "Two states make different kinds of thing at one path",
    FOLDED_LIST: Warning "folded-list" "Whitespace control folds two list items into one",
    FORGEABLE_TARGET: Warning "forgeable-target" "Secrets are targeted by grains that a minion can forge",
    UNUSED_SLS: Warning "unused-sls" "Nothing uses the SLS file",
    UNCHECKED: Warning "unchecked" "A template needs a machine, or something that only Salt has",
    DOUBTFUL: Warning "doubtful" "Any other warning of a compile",
    UNSUPPORTED: Note "unsupported" "Salt or the tree's _states can run the state, and hostctl as it is set up cannot",
}

/// One fault, as one minion's compile met it.
#[derive(Clone, Debug)]
pub struct Finding {
    pub rule: Rule,
    pub report: Report,
    /// False for a fault of the tree that the minion at hand does not meet.
    pub hits_minion: bool,
}

impl Finding {
    /// A finding under `rule`, unless the report's kind calls for another rule.
    pub(crate) fn new(rule: Rule, report: Report) -> Finding {
        let rule = match report.kind() {
            ProblemKind::NoMachine(_) => Rule::UNCHECKED,
            ProblemKind::UnknownFunction(name) if salt_names::may_have_function(name) => {
                Rule::UNCHECKED
            }
            ProblemKind::UnknownPlugin(Kind::Renderer, name)
                if salt_names::RENDERERS.contains(&&**name) =>
            {
                Rule::UNCHECKED
            }
            ProblemKind::FoldedList => Rule::FOLDED_LIST,
            ProblemKind::MissingRequisite => Rule::MISSING_REQUISITE,
            ProblemKind::Cycle => Rule::CYCLE,
            _ => rule,
        };
        Finding { rule, report, hits_minion: true }
    }

    /// The key that tells one fault from another. It omits the state and the SLS, since one line
    /// can make states of many IDs, and one import can break many SLS.
    pub fn identity(&self) -> (Rule, Option<(String, u32)>, String) {
        let place = self.report.place().map(|(file, line)| (file.into(), line));
        (self.rule, place, self.report.cause().into())
    }
}
