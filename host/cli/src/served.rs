//! `hostctl apply --server`.

use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Instant;

use anyhow::{Context, Result, ensure};
use clap::Args;
use hostctl_api::{Client, ClientError, Connection, Data, Download, FailedState, Question, Run};
use hostctl_compiler::{Delivery, PillarInputs};
use hostctl_conductor::{JobError, JobRequest, Reply};
use hostctl_config::Role;
use hostctl_value::{Map, Value};
use parking_lot::Mutex;

use crate::output;
use crate::run::{Outcome, Replies, RunOptions};

#[derive(Args)]
pub struct ServerOptions {
    /// Take pillar and states from this `hostctl serve`, and report the run to it
    #[arg(long, value_name = "URL", conflicts_with_all = ["target", "file_root", "pillar_root", "rev", "tenant"])]
    pub server: Option<String>,

    /// File that holds the token [default: the variable HOSTCTL_TOKEN]
    #[arg(long, value_name = "FILE", requires = "server")]
    token_file: Option<PathBuf>,

    /// Certificates to trust in place of the system's, in PEM
    #[arg(long, value_name = "FILE", requires = "server")]
    ca_file: Option<PathBuf>,

    /// Allow an http:// URL that is not loopback
    #[arg(long, requires = "server")]
    plain_http: bool,

    /// How often to try again while the server is busy or cannot be reached
    #[arg(long, value_name = "COUNT", default_value_t = 8, requires = "server")]
    retries: usize,
}

/// A client of the server at `url`, with the token of `token_file` or of the environment.
pub fn client(
    url: String,
    token_file: Option<&Path>,
    ca_file: Option<PathBuf>,
    allows_plain_http: bool,
    retries: usize,
) -> Result<Client> {
    let token = match token_file {
        Some(path) => hostctl_config::read_text(path)?,
        None => std::env::var("HOSTCTL_TOKEN")
            .ok()
            .context("--server needs --token-file, or the variable HOSTCTL_TOKEN")?,
    };
    Ok(Client::new(Connection { url, token, ca_file, allows_plain_http, retries })?)
}

impl ServerOptions {
    fn client(self) -> Result<Client> {
        let ServerOptions { server, token_file, ca_file, plain_http, retries } = self;
        client(server.unwrap_or_default(), token_file.as_deref(), ca_file, plain_http, retries)
    }

    pub fn apply(self, mut options: RunOptions, order: JobRequest) -> Result<Outcome> {
        let (client, start) = (self.client()?, Instant::now());
        let own = client.identity()?.minion;
        if let (Some(own), Some(given)) = (&own, &options.minion.id) {
            ensure!(
                own == given,
                "--id is '{given}', but the token is that of '{}'",
                output::harmless(own)
            );
        }
        options.minion.id = own.or(options.minion.id);
        let config = options.site.load_as(Role::Minion, Map::new())?;
        let (id, grains) = options.minion.resolve(&config, Role::Minion)?;
        let is_test = order.settings.flag("test") || config.opts.flag("test");
        let [saltenv, pillarenv] =
            ["saltenv", "pillarenv"].map(|key| config.name(key).map(String::from));
        let (grains, pillar) = (Data(grains.all().clone()), Data(options.minion.pillar()?));
        let question = Question { grains, pillar, saltenv, pillarenv, ..Question::default() };
        let outcome = match download(&client, &id, question) {
            Ok((delivery, settings)) => {
                options.run_job_delivered(config.without_sources(settings)?, delivery, order)
            }
            Err(cause) if cause.may_pass() => return Err(cause.into()),
            Err(cause) => Err(cause.into()),
        };
        let milliseconds = start.elapsed().as_millis().try_into().unwrap_or(u32::MAX);
        let mut run = Run { test: is_test, milliseconds, ..summary(&outcome) };
        run.shorten();
        if let Err(cause) = client.report(&id, &run) {
            tracing::warn!("the run was not reported: {cause}");
        }
        outcome
    }
}

/// Gets the state root, and the settings that go with it. The pillar that comes with them is used
/// once, unless the minion has found more grains meanwhile.
fn download(client: &Client, id: &str, question: Question) -> Result<(Delivery, Map), ClientError> {
    let (whole, has_pillar) = match client.download(id, &question) {
        // The pillar may need a grain that only the state root's code can find.
        Err(refusal @ ClientError::Refused { status: 422, .. }) => {
            let files = client.download(id, &Question { only_files: true, ..question.clone() });
            (files.ok().filter(Download::may_add_grains).ok_or(refusal)?, false)
        }
        whole => (whole?, true),
    };
    let may_add_grains = whole.may_add_grains();
    let Download { states, data, settings, plugins } = whole;
    let (client, id, first) =
        (client.clone(), id.to_owned(), Mutex::new(has_pillar.then_some(data)));
    let fetch = move |PillarInputs { grains, overrides, saltenv, pillarenv }: PillarInputs| {
        let is_same = |_: &_| !may_add_grains || *grains == question.grains.0;
        if let Some(first) = first.lock().take().filter(is_same) {
            return Ok(first);
        }
        let (grains, pillar) = (Data(grains.clone()), Data(overrides.clone()));
        let [saltenv, pillarenv] = [saltenv, pillarenv].map(|name| name.map(String::from));
        let question = Question { grains, pillar, saltenv, pillarenv, ..question.clone() };
        client.minion_data(&id, &question).map_err(|cause| cause.to_string())
    };
    let delivery = Delivery {
        states,
        tops: Mutex::default(),
        plugins: Some(Arc::new(plugins)),
        fetch: Box::new(fetch),
    };
    Ok((delivery, settings))
}

/// The start of an error, and its first place. What a message quotes may come from pillar.
fn without_quotations(error: &str) -> String {
    let mut lines = error.lines();
    let first = lines.next().unwrap_or_default();
    let start = first.split_once('\'').map_or(first.into(), |(start, _)| format!("{start}..."));
    let place = lines.next().filter(|line| line.starts_with("    at ")).map(str::trim);
    [&*start].into_iter().chain(place).collect::<Vec<_>>().join(" ")
}

fn summary(outcome: &Result<Outcome>) -> Run {
    let failed = |cause: &dyn ToString| Run {
        error: Some(without_quotations(&cause.to_string())),
        ..Run::default()
    };
    let run = match outcome.as_ref().map(|outcome| &outcome.replies) {
        Ok(Replies::One(_, Ok(Reply::Run(run)))) => run,
        Ok(Replies::One(_, Err(cause))) => return failed(cause),
        Ok(_) => return failed(&JobError::NotStarted),
        Err(cause) => return failed(cause),
    };
    let named = |(state, name): (&Value, &String)| FailedState {
        id: name.clone(),
        sls: state.get("__sls__").map(Value::to_string).unwrap_or_default(),
    };
    Run {
        succeeded: run.has_succeeded(),
        states: run.states.len() as u32,
        changed: run.changed_states().count() as u32,
        failed: run.failed_states().count() as u32,
        failures: run.failed_states().zip(&run.public_names).map(named).collect(),
        error: run.was_interrupted.then(|| "the run was interrupted".into()),
        ..Run::default()
    }
}
