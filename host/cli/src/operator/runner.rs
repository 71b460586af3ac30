//! `hostctl runner`, which stands in for `salt-run`.

use anyhow::{Result, bail};
use clap::Args;
use hostctl_api::{Datum, Invocation, Outcome, Return};
use hostctl_conductor::reply_of;
use hostctl_lowstate::Call;
use hostctl_value::{Map, Value};

use super::{Reach, events, invocation};
use crate::output::{self, Format, Reply};
use crate::run::RunOptions;
use crate::view::ViewOptions;

#[derive(Args)]
pub struct Options {
    /// Such as manage.up, jobs.lookup_jid or state.orchestrate
    function: String,
    /// Values, and key=value pairs, in YAML
    #[arg(value_name = "ARGUMENT", allow_negative_numbers = true)]
    arguments: Vec<String>,
    #[command(flatten, next_help_heading = "Output")]
    view: ViewOptions,
    #[command(flatten)]
    pub reach: Reach,
}

/// `state.event`, which is `hostctl events` with other words.
fn follow_events(
    Invocation { arguments, keywords, .. }: Invocation,
    reach: Reach,
) -> Result<Reply> {
    let mut given: Map = ["tagmatch", "count", "quiet"]
        .into_iter()
        .zip(arguments)
        .map(|(name, Datum(value))| (name, value))
        .collect();
    given.extend(keywords.0);
    let [tag, count, quiet, pretty] = ["tagmatch", "count", "quiet", "pretty"]
        .map(|name| given.remove(name).filter(Value::is_truthy));
    if let Some((other, _)) = given.first() {
        bail!("state.event cannot use '{other}'; it takes tagmatch, count, quiet and pretty");
    }
    events::run(events::Options {
        tag: tag.map_or("*".into(), |tag| tag.to_string()),
        count: count.and_then(|count| count.as_int()?.try_into().ok()),
        out: quiet.map(|_| Format::Quiet),
        data_format: if pretty.is_some() { Format::Json } else { Format::Jsonl },
        reach,
    })
}

pub fn run(Options { function, arguments, view, reach }: Options) -> Result<Reply> {
    let is_orchestration = matches!(&*function, "state.orch" | "state.orchestrate" | "state.sls");
    let mut call = invocation(function, &arguments);
    if call.function == "state.event" {
        return follow_events(call, reach);
    }
    // A jid is text, though it looks like a number.
    for Datum(argument) in
        call.arguments.iter_mut().filter(|Datum(each)| matches!(each, Value::BigInt(_)))
    {
        *argument = argument.to_string().into();
    }
    let (value, opts) = if is_orchestration && reach.server.is_none() {
        let positional = call.arguments.into_iter().map(|Datum(value)| value).collect();
        let call = Call { function: call.function, positional, keywords: call.keywords.0 };
        RunOptions::of_master(reach.master.config_dir, reach.tenant)?.call_runner(call)?
    } else {
        let (operator, opts) = reach.connect()?;
        (operator.runner(&call)?, opts)
    };
    let status = u8::from(is_orchestration && value.get("retcode").is_some_and(Value::is_truthy));
    let runs = value.get("data").and_then(Value::as_map).filter(|_| is_orchestration);
    let text = match (view.out, runs.and_then(Map::first)) {
        (None | Some(Format::Highstate), Some((id, states))) => {
            let answer = Return {
                minion: id.to_string(),
                outcome: Outcome::Succeeded,
                value: Datum(states.clone()),
                retcode: 0,
            };
            view.of_one(&id.to_string(), reply_of(answer)?, &opts, true)?.text
        }
        (None | Some(Format::Nested | Format::Highstate), _) => {
            Format::Nested.write(output::sorted(&value))?
        }
        (Some(format), _) => format.write(value)?,
    };
    Ok(Reply { text, status })
}
