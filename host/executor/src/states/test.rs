//! `test.*`: states that only report.

use hostctl_value::{Map, Value, map};

use super::same_arguments;
use crate::arguments::{Argument, arguments};
use crate::context::Context;
use crate::failure::{Result, fail};
use crate::lowstate::field;
use crate::plan::{Outcome, Plan, State, old_and_new};

fn pretence() -> Map {
    map! { "testing" => old_and_new("Unchanged", "Pretended to change") }
}

/// Whatever it would give, a preview of a change gives no result.
fn report<'a>(result: bool, has_changes: bool, comment: String) -> Result<Plan<'a>> {
    if !has_changes {
        return Ok(Outcome::new(result, comment).into());
    }
    Plan::change("Nothing", "changed, in pretence", pretence(), move |outcome| {
        (outcome.result, outcome.comment) = (Some(result), comment);
        Ok(())
    })
}

fn acknowledge<'a>(context: &Context) -> Result<Plan<'a>> {
    let chunks = context.changed.iter().map(|chunk| &context.machine.chunks[*chunk]);
    let names: Value = chunks
        .map(|chunk| format!("{}: {}", field(chunk, "state"), field(chunk, "__id__")))
        .collect();
    let changes = map! { "Requisites with changes" => names };
    Ok(Outcome { changes, ..Outcome::new(true, "A watched state has changed") }.into())
}

arguments! {
    pub struct Remark { comment: Option<String> }
}

pub struct Fixed<const RESULT: bool, const CHANGES: bool>(Remark);

same_arguments!([const RESULT: bool, const CHANGES: bool] Fixed<RESULT, CHANGES>, Remark);

impl<const RESULT: bool, const CHANGES: bool> State for Fixed<RESULT, CHANGES> {
    fn takes(&self, _: &str) -> bool {
        true
    }

    fn check<'a>(&'a self, _: &'a Context) -> Result<Plan<'a>> {
        let usual = if RESULT { "Success!" } else { "Failure!" };
        report(RESULT, CHANGES, self.0.comment.clone().unwrap_or(usual.into()))
    }

    fn react<'a>(&'a self, context: &'a Context) -> Result<Plan<'a>> {
        acknowledge(context)
    }
}

#[derive(Clone, Copy)]
pub struct Coin(Option<bool>);

impl Argument for Coin {
    const WANTED: &str = "true, false or Random";

    fn read(value: &Value) -> Option<Coin> {
        let is_random = value.to_string().eq_ignore_ascii_case("random");
        if is_random { Some(Coin(None)) } else { bool::read(value).map(Some).map(Coin) }
    }
}

arguments! {
    pub struct Configurable {
        changes: Coin = Coin(Some(true)),
        result: Coin = Coin(Some(true)),
        comment: String = String::new(),
        warnings: Vec<String>,
        allow_test_mode_failure: bool,
    }
}

impl State for Configurable {
    fn check<'a>(&'a self, context: &'a Context) -> Result<Plan<'a>> {
        let [result, changes] =
            [self.result, self.changes].map(|coin| coin.0.unwrap_or_else(fastrand::bool));
        let mut plan = report(result, changes, self.comment.clone())?;
        if context.is_preview {
            let may_fail = self.allow_test_mode_failure && !result;
            plan.preview.result = if may_fail { Some(false) } else { (!changes).then_some(true) };
        }
        plan.preview.warnings.clone_from(&self.warnings);
        Ok(plan)
    }

    fn react<'a>(&'a self, context: &'a Context) -> Result<Plan<'a>> {
        acknowledge(context)
    }
}

arguments! {
    pub struct Notification { text: String }
}

impl State for Notification {
    fn check<'a>(&'a self, _: &'a Context) -> Result<Plan<'a>> {
        Plan::settled(&self.text)
    }

    fn react<'a>(&'a self, context: &'a Context) -> Result<Plan<'a>> {
        acknowledge(context)
    }
}

arguments! {
    pub struct CheckPillar {
        present: Vec<String>,
        boolean: Vec<String>,
        integer: Vec<String>,
        string: Vec<String>,
        listing: Vec<String>,
        dictionary: Vec<String>,
    }
    ignoring "verbose"
}

impl State for CheckPillar {
    fn check<'a>(&'a self, context: &'a Context) -> Result<Plan<'a>> {
        let mut faults = Vec::new();
        for (keys, example) in [
            (&self.present, None),
            (&self.boolean, Some(Value::Bool(true))),
            (&self.integer, Some(Value::Int(0))),
            (&self.string, Some("".into())),
            (&self.listing, Some(Value::List(vec![]))),
            (&self.dictionary, Some(Map::new().into())),
        ] {
            for key in keys {
                match (context.pillar(key)?.filter(|value| !value.is_null()), &example) {
                    (None, _) => faults.push(format!("pillar has no '{key}'")),
                    (Some(value), Some(example)) if value.kind() != example.kind() => {
                        faults.push(format!("'{key}' is {}, not {}", value.kind(), example.kind()))
                    }
                    _ => {}
                }
            }
        }
        if !faults.is_empty() {
            fail!("{}", faults.join("\n"));
        }
        Plan::settled("Pillar has all these keys")
    }
}
