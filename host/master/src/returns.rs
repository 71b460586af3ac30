//! Takes minions' returns. One is acknowledged only once the database has it.

use hostctl_api::{Datum, FailedState, Invocation, NewJob, Outcome, Return, Run};
use hostctl_records::Report;
use hostctl_value::{Map, Value};
use hostctl_wire::msgpack::text_in;

use crate::error::invalid;
use crate::jobs::is_function_name;
use crate::minion::Minion;
use crate::{Master, Result};

/// The functions whose return is the result of each of their states.
const RUNS: [&str; 7] = ["apply", "highstate", "single", "sls", "sls_id", "test", "top"];

fn is_run(load: &Value) -> bool {
    let name = text_in(load, "fun").ok().and_then(|name| name.strip_prefix("state."));
    name.is_some_and(|name| RUNS.contains(&name))
}

fn states_in(load: &Value) -> impl Iterator<Item = &Value> {
    load.get("return")
        .filter(|_| is_run(load))
        .and_then(Value::as_map)
        .into_iter()
        .flat_map(Map::values)
}

fn failed_states(load: &Value) -> impl Iterator<Item = &Value> {
    states_in(load).filter(|state| matches!(state.get("result"), Some(Value::Bool(false))))
}

/// Reads a return from a minion's request, or from the event that is made of it.
pub fn judge(minion: &str, load: &Value) -> Return {
    let retcode = load.get("retcode").and_then(Value::as_int).unwrap_or_default();
    let has_failed = retcode != 0
        || matches!(load.get("success"), Some(Value::Bool(false)))
        || failed_states(load).next().is_some();
    let (outcome, value) =
        (if has_failed { Outcome::Failed } else { Outcome::Succeeded }, load.get("return"));
    Return {
        minion: minion.into(),
        outcome,
        value: Datum(value.cloned().unwrap_or_default()),
        retcode,
    }
}

fn field(state: &Value, key: &str) -> String {
    state.get(key).map(Value::to_string).unwrap_or_default()
}

fn reason(load: &Value, answer: &Return) -> String {
    let explain = |state| {
        format!(
            "{} ({}): {}",
            field(state, "__id__"),
            field(state, "__sls__"),
            field(state, "comment")
        )
    };
    let mut lines: Vec<_> = failed_states(load).take(100).map(explain).collect();
    if lines.is_empty() && answer.outcome == Outcome::Failed {
        lines.extend(answer.value.0.one_or_many().iter().take(100).map(Value::to_string));
    }
    lines.join("\n")
}

/// The counts of a run. A tenant's token reads them, so they name the job in place of any ID or
/// error, which may hold a secret.
fn summary(jid: &str, load: &Value, answer: &Return) -> Run {
    let count =
        |holds: fn(&Value) -> bool| states_in(load).filter(|state| holds(state)).count() as u32;
    let is_predicted = |state: &Value| state.get("result").is_some_and(Value::is_null);
    let asks_for_preview = |argument: &Value| {
        argument.get("test").is_some_and(Value::is_truthy)
            || argument.as_str().is_some_and(|word| word.eq_ignore_ascii_case("test=true"))
    };
    let (pointer, succeeded) = (format!("see the job {jid}"), answer.outcome == Outcome::Succeeded);
    let failure = |state| FailedState { id: pointer.clone(), sls: field(state, "__sls__") };
    let mut run = Run {
        succeeded,
        test: field(load, "fun") == "state.test"
            || states_in(load).any(is_predicted)
            || load
                .get("fun_args")
                .is_some_and(|all| all.one_or_many().iter().any(asks_for_preview)),
        states: count(|_| true),
        changed: count(|state| {
            state.get("changes").is_some_and(Value::is_truthy)
                || state.get("result").is_some_and(Value::is_null)
        }),
        failed: failed_states(load).count() as u32,
        milliseconds: states_in(load)
            .filter_map(|state| state.get("duration")?.as_float())
            .sum::<f64>() as u32,
        failures: failed_states(load).map(failure).collect(),
        error: (!succeeded && failed_states(load).next().is_none()).then(|| pointer.clone()),
    };
    run.shorten();
    run
}

impl Master {
    /// Keeps a return, if the job awaits one from this minion. Any other is dropped.
    pub(crate) async fn take_return(&self, minion: &Minion, jid: &str, load: &Value) -> Result<()> {
        let (id, answer) = (&minion.id, judge(&minion.id, load));
        let run = is_run(load).then(|| summary(jid, load, &answer));
        let report = Report { answer: &answer, reason: &reason(load, &answer), run: run.as_ref() };
        if !(jid.bytes().all(|byte| byte.is_ascii_digit())
            && self.records().keep_return(&self.name, jid, report).await?)
        {
            tracing::debug!("no job awaits a return of '{id}'");
            return Ok(());
        }
        let kept = match &run {
            Some(run) => self.records().keep_last_run(&self.name, id, run).await,
            None => Ok(()),
        };
        let fields = ["cmd", "fun", "fun_args", "out", "retcode", "return", "success"];
        let mut data: Map =
            fields.into_iter().filter_map(|name| Some((name, load.get(name)?.clone()))).collect();
        data.extend([("id", &**id), ("jid", jid)]);
        self.fire(&format!("salt/job/{jid}/ret/{id}"), data).await;
        Ok(kept?)
    }

    /// Keeps the return of `salt-call` or of a schedule, as a job that the minion sent itself.
    pub(crate) async fn take_own_return(&self, minion: &Minion, load: &Value) -> Result<()> {
        let function = Some(text_in(load, "fun")?).filter(|name| is_function_name(name));
        let arguments =
            load.get("fun_args").map_or(&[][..], Value::one_or_many).iter().cloned().map(Datum);
        let call = Invocation {
            function: function.ok_or_else(|| invalid("its 'fun' is no function's name"))?.into(),
            arguments: arguments.collect(),
            ..Invocation::default()
        };
        let job = NewJob {
            target: Datum((&minion.id).into()),
            target_type: Some("list".into()),
            call,
            dry_run: false,
        };
        let sender = format!("minion:{}", minion.id);
        let jid = self
            .records()
            .add_job(&self.name, &sender, &job, std::slice::from_ref(&minion.id))
            .await?;
        self.take_return(minion, &jid, load).await
    }
}
