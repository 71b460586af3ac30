//! The `test` module: functions and states that only report.

use hostctl_lowstate::{Outcome, Result, Returned, fail, field};
use hostctl_value::{Map, Value, map};

use crate::arguments::{Argument, arguments, same_arguments};
use crate::ask::Ask;
use crate::context::Context;
use crate::function::{command, pure};

use crate::module::Module;
use crate::plan::{Plan, old_and_new};
use crate::state::{Reaction, State, state};

pub const MODULE: Module = Module {
    functions: &[
        pure("test.arg", "*args, **kwargs", |_, arguments| {
            Ok(map! { "args" => arguments.rest, "kwargs" => arguments.extra }.into())
        }),
        pure("test.exception", "message='Test Exception'", |_, arguments| {
            fail!("{}", arguments["message"])
        }),
        pure("test.kwarg", "**kwargs", |_, arguments| Ok(arguments.extra.into())),
        pure("test.retcode", "code=42", |_, arguments| {
            Ok(Returned { value: true.into(), status: arguments.get("code")? })
        }),
        command("test.sleep", "length", |context, arguments| {
            let length: std::time::Duration = arguments.get("length")?;
            if context.run.settings.command_limits.is_some_and(|limits| length > limits.time) {
                fail!("that is longer than limits.command_seconds");
            }
            std::thread::sleep(length);
            Ok(true.into())
        }),
        pure("test.version", "", |context, _| {
            Ok(context.grain("saltversion")?.unwrap_or(hostctl_system::SALT_VERSION.into()).into())
        }),
        pure("test.echo", "text", |_, arguments| Ok(arguments["text"].clone().into())),
        pure("test.false", "", |_, _| Ok(false.into())),
        pure("test.ping", "**kwargs", |_, _| Ok(true.into())),
        pure("test.true", "", |_, _| Ok(true.into())),
    ],
    states: &[
        state::<CheckPillar>("test.check_pillar")
            .concurrent()
            .asking(&[Ask::Pillar(&[
                "present",
                "boolean",
                "integer",
                "string",
                "listing",
                "dictionary",
            ])])
            .only_writing_files(),
        state::<Configurable>("test.configurable_test_state").concurrent().only_writing_files(),
        state::<Fixed<false, true>>("test.fail_with_changes").concurrent().only_writing_files(),
        state::<Fixed<false, false>>("test.fail_without_changes").concurrent().only_writing_files(),
        state::<Fixed<true, false>>("test.nop").concurrent().only_writing_files(),
        state::<Notification>("test.show_notification").concurrent().only_writing_files(),
        state::<Fixed<true, true>>("test.succeed_with_changes").concurrent().only_writing_files(),
        state::<Fixed<true, false>>("test.succeed_without_changes")
            .concurrent()
            .only_writing_files(),
    ],
    ..Module::EMPTY
};

fn pretended_changes() -> Map {
    map! { "testing" => old_and_new("Unchanged", "Pretended to change") }
}

/// A plan that gives `result`. A preview of a change has no result, whatever the run would give.
fn report<'a>(result: bool, has_changes: bool, comment: String) -> Result<Plan<'a>> {
    if !has_changes {
        return Ok(Outcome::new(result, comment).into());
    }
    Plan::change("Nothing", "changed, in pretence", pretended_changes(), move |outcome| {
        (outcome.result, outcome.comment) = (Some(result), comment);
        Ok(())
    })
}

fn report_watch<'a>(context: &Context) -> Result<Plan<'a>> {
    let chunks = context.changed.iter().map(|chunk| &context.run.chunks[*chunk]);
    let names: Value = chunks
        .map(|chunk| format!("{}: {}", field(chunk, "state"), field(chunk, "__id__")))
        .collect();
    let changes = map! { "Requisites with changes" => names };
    Ok(Outcome { changes, ..Outcome::new(true, "A watched state has changed") }.into())
}

arguments! {
    /// The argument of the `test` states whose result is fixed.
    pub struct Commented { comment: Option<String> }
}

/// A `test` state with a fixed result, such as `test.nop` or `test.fail_with_changes`.
pub struct Fixed<const RESULT: bool, const CHANGES: bool>(Commented);

same_arguments!([const RESULT: bool, const CHANGES: bool] Fixed<RESULT, CHANGES>, Commented);

impl<const RESULT: bool, const CHANGES: bool> State for Fixed<RESULT, CHANGES> {
    fn takes(&self, _: &str) -> bool {
        true
    }

    fn check<'a>(&'a self, _: &'a Context) -> Result<Plan<'a>> {
        let usual = if RESULT { "Success!" } else { "Failure!" };
        report(RESULT, CHANGES, self.0.comment.clone().unwrap_or(usual.into()))
    }

    const ON_WATCH: Option<Reaction<Self>> = Some(|_, context| report_watch(context));
}

/// A flag, or `None` for one that is drawn at random.
#[derive(Clone, Copy)]
pub struct FlagOrRandom(Option<bool>);

impl Argument for FlagOrRandom {
    const WANTED: &str = "true, false or Random";

    fn read(value: &Value) -> Option<FlagOrRandom> {
        let is_random = value.to_string().eq_ignore_ascii_case("random");
        if is_random {
            Some(FlagOrRandom(None))
        } else {
            bool::read(value).map(Some).map(FlagOrRandom)
        }
    }
}

arguments! {
    /// The state `test.configurable_test_state`.
    pub struct Configurable {
        changes: FlagOrRandom = FlagOrRandom(Some(true)),
        result: FlagOrRandom = FlagOrRandom(Some(true)),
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

    const ON_WATCH: Option<Reaction<Self>> = Some(|_, context| report_watch(context));
}

arguments! {
    /// The state `test.show_notification`.
    pub struct Notification { text: String }
}

impl State for Notification {
    fn check<'a>(&'a self, _: &'a Context) -> Result<Plan<'a>> {
        Plan::unchanged(&self.text)
    }

    const ON_WATCH: Option<Reaction<Self>> = Some(|_, context| report_watch(context));
}

arguments! {
    /// The state `test.check_pillar`.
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
                    // In Python, a flag is a whole number too.
                    (Some(Value::Bool(_)), Some(Value::Int(_))) => {}
                    (Some(Value::Float(_)), Some(Value::Int(_))) => {
                        faults.push(format!("'{key}' is not a whole number"))
                    }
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
        Plan::unchanged("Pillar has all these keys")
    }
}
