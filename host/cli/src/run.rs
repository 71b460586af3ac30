//! Joins the compiler to the executor.

use std::io::{self, IsTerminal, Write};
use std::mem::ManuallyDrop;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use anyhow::{Result, anyhow};
use clap::Args;
use hostctl_compiler::{Selection, Session};
use hostctl_data::merge::{Strategy, merge};
use hostctl_executor::{Failure, Fault, Progress, Request, RunError, Settings, Tree};
use hostctl_value::{Map, Value};
use signal_hook::consts::{SIGHUP, SIGINT, SIGTERM};

use crate::minion::{Minion, MinionOptions};
use crate::output;
use crate::site::SiteOptions;
use crate::worker;

/// A longer line of progress could wrap, and then not be erased.
const PROGRESS_WIDTH: usize = 78;

#[derive(Args)]
pub struct RunOptions {
    #[command(flatten, next_help_heading = "Site")]
    pub site: SiteOptions,

    #[command(flatten, next_help_heading = "Minion")]
    minion: MinionOptions,
}

impl RunOptions {
    /// `settings` go over the config, and `more_pillar` over `--pillar`.
    pub fn with_session<T: Send + 'static>(
        self,
        settings: Map,
        more_pillar: Map,
        work: impl FnOnce(&mut Session) -> Result<T> + Send + 'static,
    ) -> Result<T> {
        let config = self.site.load_with(settings)?;
        let Minion { id, grains, mut pillar } = self.minion.resolve(&config)?;
        merge(&mut pillar, more_pillar, Strategy::Recurse);
        worker::run(config, move |site| {
            // The process is about to end, which frees all this faster than dropping it would.
            let site = ManuallyDrop::new(site);
            let detect = || self.site.load().and_then(|config| self.minion.resolve(&config));
            let detect = move || detect().map(|minion| minion.grains).map_err(Failure::new);
            let mut session = Session::new(site.compile_for(&id, grains, pillar), Box::new(detect));
            let result = work(&mut session);
            say_warnings(&session);
            std::mem::forget(session);
            result
        })
    }
}

fn say_warnings(session: &Session) {
    session.take_warnings().iter().for_each(|warning| output::say("warning", warning));
}

/// Parallel states take turns at the session.
pub struct Link<'a, 'b> {
    session: Mutex<&'a mut Session<'b>>,
    is_interrupted: Arc<AtomicBool>,
    shows_progress: bool,
}

impl Tree for Link<'_, '_> {
    fn stack_size(&self) -> usize {
        self.session().stack_size()
    }

    fn answer(&self, chunk: Option<usize>, request: Request) -> Result<Value, Failure> {
        self.session().answer(chunk, request)
    }
}

impl<'a, 'b> Link<'a, 'b> {
    pub fn new(session: &'a mut Session<'b>) -> (Link<'a, 'b>, Settings) {
        let opts = session.opts().clone();
        let settings = Settings { test: opts.flag("test"), queue: opts.flag("state_queue"), opts };
        let shows_progress = io::stderr().is_terminal();
        (
            Link { session: Mutex::new(session), is_interrupted: Arc::default(), shows_progress },
            settings,
        )
    }

    fn session(&self) -> MutexGuard<'_, &'a mut Session<'b>> {
        self.session.lock().unwrap_or_else(PoisonError::into_inner)
    }

    fn show(&self, line: &str) {
        if self.shows_progress {
            _ = write!(
                io::stderr(),
                "\r\x1b[K{}",
                output::harmless(line).chars().take(PROGRESS_WIDTH).collect::<String>()
            );
        }
    }
}

impl Progress for Link<'_, '_> {
    fn warn(&self, fault: Fault) {
        output::say("warning", self.session().explain(fault));
    }

    fn starting(&self, done: usize, total: usize, chunk: &Map) {
        let [module, function, id] =
            ["state", "fun", "__id__"].map(|key| chunk.text(key).unwrap_or_default());
        self.show(&format!("[{}/{total}] {module}.{function} {id}", done + 1));
    }

    fn is_interrupted(&self) -> bool {
        self.is_interrupted.load(Ordering::Relaxed)
    }
}

pub struct Finished {
    pub states: Map,
    pub was_interrupted: bool,
}

pub fn states(session: &mut Session, selection: &Selection) -> Result<Finished> {
    let lowstate = ManuallyDrop::new(session.lowstate(selection)?);
    say_warnings(session);
    let (link, settings) = Link::new(session);
    for signal in [SIGINT, SIGTERM, SIGHUP] {
        // In this order, only a second signal finds the flag set, and ends the process at once.
        signal_hook::flag::register_conditional_default(signal, link.is_interrupted.clone())?;
        signal_hook::flag::register(signal, link.is_interrupted.clone())?;
    }
    let results = hostctl_executor::apply(&lowstate, &link, &settings, &link);
    link.show("");
    let was_interrupted = link.is_interrupted();
    let results = results.map_err(|error| match error {
        RunError::Faults(faults) => {
            let reports: Vec<_> =
                faults.into_iter().map(|fault| session.explain(fault).to_string()).collect();
            anyhow!("{}\nNo state was run.", reports.join("\nerror: "))
        }
        other => other.into(),
    })?;
    if was_interrupted || results.not_started > 0 {
        let cause = if was_interrupted {
            "the run was interrupted"
        } else {
            "a state failed, and failhard ended the run"
        };
        output::say(
            "warning",
            format_args!("{cause}; {} of its states did not start", results.not_started),
        );
    }
    Ok(Finished { states: results.states, was_interrupted })
}
