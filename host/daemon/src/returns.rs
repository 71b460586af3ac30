//! A job's return, which is kept on disk until the master has it.

use hostctl_conductor::{JobError, Reply};
use hostctl_value::{Map, Value, map};

use crate::client::Client;
use crate::folder::Record;
use crate::running::is_run;
use crate::{Job, Result};

const FOLDER: &str = "returns";
/// Of more returns than this that wait for the master, the oldest are dropped.
const MAX_KEPT: usize = 1000;
/// Salt's statuses.
const FAILED: i64 = 1;
const STATE_FAILED: i64 = 2;
const PILLAR_FAILED: i64 = 5;

/// What one function gave, in Salt's shape.
pub struct Return {
    value: Value,
    status: i64,
    outputter: Option<&'static str>,
}

impl Return {
    pub fn of(function: &str, result: std::result::Result<&Reply, &JobError>) -> Return {
        let messages = |cause: &JobError| Value::from(vec![cause.to_string()]);
        let is_false = |value: &Value, key| value.get(key).is_some_and(|flag| !flag.is_truthy());
        let (value, status, outputter) = match result {
            Ok(Reply::Run(run)) => (
                run.states.clone().into(),
                if run.has_succeeded() { 0 } else { STATE_FAILED },
                Some("highstate"),
            ),
            Ok(Reply::Data { value, status: 0 }) => (
                value.clone(),
                i64::from(is_false(value, "result") || is_false(value, "success")),
                None,
            ),
            Ok(Reply::Data { value, status }) => (value.clone(), *status, None),
            Err(JobError::NoSuchFunction(words)) => {
                (format!("'{function}' is not available: {words}").into(), FAILED, Some("nested"))
            }
            Err(cause @ JobError::Pillar(_)) if is_run(function) => {
                (messages(cause), PILLAR_FAILED, Some("highstate"))
            }
            Err(cause) if is_run(function) => (messages(cause), FAILED, Some("highstate")),
            Err(cause) => (format!("ERROR: {cause}").into(), FAILED, Some("nested")),
        };
        Return { value, status, outputter }
    }
}

/// The request that carries a job's returns, of which there is one for each of its calls.
pub fn load(job: &Job, mut returns: Vec<Return>) -> Map {
    let jid = if job.is_published() { job.jid() } else { "req" };
    let mut load = map! { "jid" => jid, "fun" => job.field("fun"), "fun_args" => job.field("arg") };
    load.extend(
        ["metadata", "schedule", "user"]
            .into_iter()
            .filter_map(|key| Some((key, job.0.get(key)?.clone()))),
    );
    match job.field("fun") {
        Value::List(functions) => {
            let by_function = |part: fn(&Return) -> Value| {
                Map::from_iter(functions.iter().cloned().zip(returns.iter().map(part)))
            };
            load.insert("return", by_function(|each| each.value.clone()));
            load.insert("retcode", by_function(|each| each.status.into()));
            load.insert("success", by_function(|each| (each.status == 0).into()));
        }
        _ if let Some(Return { value, status, outputter }) = returns.pop() => {
            load.extend(map! { "return" => value, "retcode" => status, "success" => status == 0 });
            load.extend(outputter.map(|name| ("out", name)));
        }
        _ => {}
    }
    load
}

/// Sends a return. If that fails, or this process is killed meanwhile, [`send_kept`] finds it.
pub fn send(client: &Client, load: Map) -> Result<()> {
    let name = format!("{}-{}", jiff::Timestamp::now().as_microsecond(), std::process::id());
    let kept = Record::create(client.settings.own(FOLDER).join(name), &load.clone().into());
    client.ask("_return", load)?;
    // A full disk is no reason to hold a return back.
    kept.iter().for_each(Record::remove);
    Ok(())
}

/// Sends the returns that their jobs could not, oldest first.
pub fn send_kept(client: &Client) -> Result<()> {
    let paths = Record::paths(&client.settings.own(FOLDER));
    let surplus = paths.len().saturating_sub(MAX_KEPT);
    for (index, path) in paths.into_iter().enumerate() {
        let Some((mut record, false)) = Record::open(path) else { continue };
        match record.value() {
            Some(Value::Map(load)) if index >= surplus => drop(client.ask("_return", load)?),
            _ => tracing::warn!(
                "a return is dropped, since it is damaged or {MAX_KEPT} newer ones wait"
            ),
        }
        record.remove();
    }
    Ok(())
}
