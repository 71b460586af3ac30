//! `onlyif`, `unless` and `creates`.

use std::path::Path;

use hostctl_data::traverse::traverse;
use hostctl_value::{Map, Value};

use crate::arguments::{Argument, Arguments, arguments};
use crate::context::Context;
use crate::failure::Result;
use crate::functions::{self, Call};
use crate::states::Shell;

enum Condition {
    Command(String),
    Function {
        call: Call,
        part: Option<String>,
    },
    /// Salt runs the state when it meets a bare `true` or `false`.
    Void,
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
            Value::Bool(_) => Condition::Void,
            _ => return None,
        })
    }
}

arguments! {
    struct Conditions {
        onlyif: Vec<Condition>,
        unless: Vec<Condition>,
        creates: Vec<String>,
        cmd_opts_exclude: Vec<String>,
    }
}

pub struct Guards {
    conditions: Conditions,
    /// How their commands run, if there are any.
    shell: Option<Shell>,
}

impl Guards {
    pub fn read(chunk: &Map) -> Result<Guards> {
        let conditions = Conditions::read(chunk)?;
        let mut shell = None;
        if !conditions.onlyif.is_empty() || !conditions.unless.is_empty() {
            let mut options = chunk.clone();
            conditions.cmd_opts_exclude.iter().for_each(|name| _ = options.remove(name));
            shell = Some(Shell::read(&options)?);
        }
        Ok(Guards { conditions, shell })
    }

    pub fn takes(&self, argument: &str) -> bool {
        Conditions::names().contains(&argument)
            || (self.shell.is_some() && Shell::names().contains(&argument))
    }

    fn all(&self) -> impl Iterator<Item = &Condition> {
        self.conditions.onlyif.iter().chain(&self.conditions.unless)
    }

    pub fn has_void(&self) -> bool {
        self.all().any(|condition| matches!(condition, Condition::Void))
    }

    pub fn validate(&self, context: &Context) -> Result {
        self.calls().iter().try_for_each(|call| functions::require(context, &call.function))
    }

    pub fn calls(&self) -> Vec<Call> {
        let call = |condition: &Condition| match condition {
            Condition::Function { call, .. } => Some(call.clone()),
            _ => None,
        };
        self.all().filter_map(call).collect()
    }

    /// Why the state is not to run, if it is not.
    pub fn objection(&self, context: &Context) -> Result<Option<String>> {
        let Conditions { onlyif, unless, creates, .. } = &self.conditions;
        let mut reasons = Vec::new();
        // `shell` says who runs these, since `cmd_opts_exclude` may name `runas`.
        let context = &Context { runas: None, ..context.clone() };
        if self.all_hold(context, onlyif, false)? == Some(false) {
            reasons.push("its onlyif condition is false");
        }
        if self.all_hold(context, unless, true)? == Some(true) {
            reasons.push("its unless condition is true");
        }
        if !creates.is_empty() && creates.iter().all(|path| Path::new(path).exists()) {
            reasons.push("what it creates exists");
        }
        Ok((!reasons.is_empty()).then(|| format!("Not run, because {}", reasons.join(" and "))))
    }

    /// A command that cannot start, for want of its user or directory, counts as `unstartable`.
    fn all_hold(
        &self,
        context: &Context,
        conditions: &[Condition],
        unstartable: bool,
    ) -> Result<Option<bool>> {
        let Some(shell) = self.shell.as_ref().filter(|_| !conditions.is_empty()) else {
            return Ok(None);
        };
        for condition in conditions {
            let holds = match condition {
                Condition::Void => return Ok(None),
                Condition::Command(line) => shell.succeeds(context, line).unwrap_or(unstartable),
                Condition::Function { call, part } => {
                    let called = functions::run(context, call.clone())?;
                    let value = part
                        .as_ref()
                        .map_or(Some(&called.value), |path| traverse(&called.value, path, ":"));
                    called.status == 0 && value.is_some_and(Value::is_truthy)
                }
            };
            if !holds {
                return Ok(Some(false));
            }
        }
        Ok(Some(true))
    }
}
