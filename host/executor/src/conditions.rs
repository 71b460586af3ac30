//! The conditions `onlyif`, `unless` and `creates`, which can keep a state from running.

use hostctl_data::traverse::traverse;
use hostctl_lowstate::{Call, Result, fail};
use hostctl_modules::arguments::{Argument, Arguments, arguments};
use hostctl_modules::{Context, Shell, dispatch};
use hostctl_value::{Map, Value};

use crate::slots;

enum Condition {
    Command(String),
    Function {
        call: Call,
        part: Option<String>,
    },
    /// A bare `true`, `false` or null, which Salt takes neither as true nor as false.
    Bare,
}

impl Condition {
    fn is_bare(&self) -> bool {
        matches!(self, Condition::Bare)
    }
}

impl Argument for Condition {
    const WANTED: &str = "a command, or a map with 'fun'";

    fn read(value: &Value) -> Option<Condition> {
        Some(match value {
            Value::Str(line) => Condition::Command(line.clone()),
            Value::Map(call) => {
                let mut keywords = call.clone();
                let function = keywords.remove("fun")?.to_string();
                let positional = keywords.remove("args").unwrap_or_default().one_or_many().into();
                let part = keywords.remove("get_return").map(|path| path.to_string());
                Condition::Function { call: Call { function, positional, keywords }, part }
            }
            Value::Bool(_) => Condition::Bare,
            _ => return None,
        })
    }

    fn null() -> Option<Condition> {
        Some(Condition::Bare)
    }
}

arguments! {
    struct Given {
        onlyif: Vec<Condition>,
        unless: Vec<Condition>,
        creates: Vec<String>,
        cmd_opts_exclude: Vec<String>,
    }
}

/// What may keep one state from running.
pub struct Conditions {
    given: Given,
    /// How the conditions' commands run, or `None` if there is no `onlyif` or `unless`.
    shell: Option<Shell>,
    /// `onlyif` or `unless`, if it is an empty list. Salt then fails the state, and does not run
    /// it.
    empty: Option<&'static str>,
}

impl Conditions {
    pub fn read(chunk: &Map) -> Result<Conditions> {
        let conditions = Given::read(chunk)?;
        let mut shell = None;
        if !conditions.onlyif.is_empty() || !conditions.unless.is_empty() {
            let mut options = chunk.clone();
            conditions.cmd_opts_exclude.iter().for_each(|name| _ = options.remove(name));
            shell = Some(Shell::read(&options)?);
        }
        let is_empty =
            |key: &&str| chunk.get(key).and_then(Value::as_list).is_some_and(<[_]>::is_empty);
        Ok(Conditions {
            given: conditions,
            shell,
            empty: ["onlyif", "unless"].into_iter().find(is_empty),
        })
    }

    /// Whether the conditions read this argument of the chunk.
    pub fn takes(&self, argument: &str) -> bool {
        Given::names().contains(&argument)
            || (self.shell.is_some() && Shell::names().contains(&argument))
    }

    fn all(&self) -> impl Iterator<Item = &Condition> {
        self.given.onlyif.iter().chain(&self.given.unless)
    }

    /// Whether a condition is a bare `true` or `false`.
    pub fn has_bare_value(&self) -> bool {
        self.all().any(Condition::is_bare)
    }

    pub fn validate(&self, context: &Context) -> Result {
        // The shell takes an empty line for a success, and `unless` would then skip the state.
        if self.all().any(
            |condition| matches!(condition, Condition::Command(line) if line.trim().is_empty()),
        ) {
            fail!("one of its conditions is an empty command");
        }
        self.calls().iter().try_for_each(|call| dispatch::require(context, &call.function))
    }

    /// The execution functions that the conditions call.
    pub fn calls(&self) -> Vec<Call> {
        let call = |condition: &Condition| match condition {
            Condition::Function { call, .. } => Some(call.clone()),
            _ => None,
        };
        self.all().filter_map(call).collect()
    }

    /// Why the state is not to run, or `None` if it is to run.
    pub fn reason_to_skip(&self, context: &Context) -> Result<Option<String>> {
        let Given { onlyif, unless, creates, .. } = &self.given;
        if let Some(key) = self.empty {
            fail!("its '{key}' is an empty list");
        }
        let mut reasons = Vec::new();
        // `shell` says who runs these, since `cmd_opts_exclude` may name `runas`.
        let context = &context.without_runas();
        // In `onlyif`, a bare value lets the state run, whatever follows it.
        let onlyif = onlyif.split(Condition::is_bare).next().unwrap_or_default();
        if !self.all_hold(context, onlyif, false)? {
            reasons.push("its onlyif condition is false");
        }
        // In `unless` it is passed over, but as the last entry it lets the state run.
        if self.all_hold(context, unless, true)?
            && unless.last().is_some_and(|last| !last.is_bare())
        {
            reasons.push("its unless condition is true");
        }
        // As in Salt, all of an empty list exists.
        let is_listed = matches!(context.given("creates"), Some(Value::List(_)));
        if (is_listed || !creates.is_empty())
            && creates.iter().all(|path| context.files().exists(path))
        {
            reasons.push("what it creates exists");
        }
        Ok((!reasons.is_empty()).then(|| format!("Not run, because {}", reasons.join(" and "))))
    }

    /// Whether all of `conditions` hold. A command that cannot start, for want of its user or
    /// directory, counts as `unstartable`.
    fn all_hold(
        &self,
        context: &Context,
        conditions: &[Condition],
        unstartable: bool,
    ) -> Result<bool> {
        let Some(shell) = &self.shell else { return Ok(true) };
        for condition in conditions {
            let holds = match condition {
                Condition::Bare => continue,
                Condition::Command(line) => shell.succeeds(context, line).unwrap_or(unstartable),
                Condition::Function { call, part } => {
                    let values = slots::evaluate(context, &call.slots())?;
                    let called = dispatch::call(context, call.filled(&values))?;
                    let value = part
                        .as_ref()
                        .map_or(Some(&called.value), |path| traverse(&called.value, path, ":"));
                    called.status == 0 && value.is_some_and(Value::is_truthy)
                }
            };
            if !holds {
                return Ok(false);
            }
        }
        Ok(true)
    }
}
