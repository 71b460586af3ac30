//! The part of the minion that never ends. It renders nothing, and starts a process for all work.

mod pages;
mod processes;
mod sender;

use std::fs::File;
use std::process::Command;
use std::sync::Arc;
use std::sync::mpsc::{SyncSender, sync_channel};
use std::time::{Duration, Instant, SystemTime};

use hostctl_lowstate::Call;
use hostctl_minion::matcher::Sight;
use hostctl_value::{Map, Value, map};
use hostctl_wire::msgpack::bytes_in;
use jiff::ZonedDateTime;
use processes::Processes;
use sender::Outgoing;

use crate::beacons::Beacons;
use crate::client::Client;
use crate::error::at;
use crate::folder::{replace, version, write_new};
use crate::listener::{Heard, Listener};
use crate::minion::{STALE, by_id};
use crate::running::{self, LAST_RUN};
use crate::schedule::Schedule;
use crate::{DaemonError, Job, Result, Settings, Work};

const TICK: Duration = Duration::from_secs(1);
/// Pages are released once the master has been quiet for a moment, and then at this interval.
const TICKS_BETWEEN_RELEASES: u32 = 60;
/// How long to wait before asking again for a pillar that has failed.
const PILLAR_RETRY: Duration = Duration::from_secs(60);
/// How many jobs, and how many batches of events, may wait their turn.
const QUEUE: usize = 256;
/// How many jids are remembered, so that a job which is sent again does not run again.
const REMEMBERED: usize = 500;
const SEEN: &str = "seen";

type Version = Option<(u64, SystemTime)>;

struct Resident {
    settings: Arc<Settings>,
    processes: Processes,
    sender: Option<SyncSender<Outgoing>>,
    schedule: Schedule,
    beacons: Beacons,
    /// The versions of the files that the profile was made from, once there is one.
    described: Option<[Version; 3]>,
    retry: Option<Instant>,
    seen: Vec<String>,
    last_run: Version,
    was_in_run: bool,
}

/// Takes the lock that keeps a second daemon from running each job again.
fn lock(settings: &Settings) -> Result<File> {
    let path = settings.own("lock");
    write_new(&path, "")?;
    let file = File::open(&path).map_err(at(&path))?;
    let taken =
        || DaemonError::Setting(format!("another minion is running, and holds {}", path.display()));
    file.try_lock().map(|()| file).map_err(|_| taken())
}

/// Runs until the process is killed. `command` starts this program so that it reads an order.
pub fn run(settings: Settings, command: fn() -> Command) -> Result<std::convert::Infallible> {
    let (settings, (listener, heard)) = (Arc::new(settings), sync_channel(QUEUE));
    let _lock = lock(&settings)?;
    let client = (!settings.masters.is_empty())
        .then(|| Client::new(settings.clone(), None))
        .transpose()?
        .map(Arc::new);
    let seen = std::fs::read_to_string(settings.own(SEEN)).unwrap_or_default();
    let mut resident = Resident {
        processes: Processes::new(command, client.clone()),
        sender: client.clone().map(|client| sender::start(client, QUEUE)).transpose()?,
        schedule: Schedule::default(),
        beacons: Beacons::default(),
        described: None,
        retry: None,
        seen: seen.lines().map(String::from).collect(),
        last_run: None,
        was_in_run: false,
        settings: settings.clone(),
    };
    if let Some(client) = client {
        if !settings.plain.autosign_grains.is_empty() {
            let offered = resident.processes.ask(Work::OfferGrains)?;
            *client.offered_grains.lock() = offered.as_map().cloned().unwrap_or_default();
        }
        let listener = listener.clone();
        std::thread::Builder::new().spawn(|| Listener::run(client, listener))?;
    } else {
        resident.connected(true);
    }
    let (mut tick, mut quiet_ticks) = (Instant::now(), 0u32);
    loop {
        let next = heard.recv_timeout(tick.saturating_duration_since(Instant::now()));
        quiet_ticks = if next.is_ok() { 0 } else { quiet_ticks.wrapping_add(1) };
        match next {
            Ok(Heard::Connected(is_new)) => resident.connected(is_new),
            Ok(Heard::Job(job)) => resident.receive(job),
            Err(_) if quiet_ticks % TICKS_BETWEEN_RELEASES == 2 => pages::release(),
            Err(_) => {}
        }
        if Instant::now() >= tick {
            resident.tick();
            tick = Instant::now() + TICK;
        }
    }
}

impl Resident {
    fn send(&self, outgoing: Outgoing) {
        if self.sender.as_ref().is_some_and(|sender| sender.try_send(outgoing).is_err()) {
            tracing::warn!("events are dropped, since the master has not taken the earlier ones");
        }
    }

    fn sources(&self) -> [Version; 3] {
        let config = &self.settings.plain.config_dir;
        [self.settings.own(STALE), config.join("grains"), config.join("minion.d/_schedule.conf")]
            .map(|path| version(&path))
    }

    /// Gets the pillar, and with it the schedule and the beacons. If that fails, the old ones stay.
    fn describe(&mut self) {
        let is_first = self.described.replace(self.sources()).is_none();
        self.retry = Some(Instant::now() + PILLAR_RETRY);
        let described = match self.processes.ask(Work::Describe) {
            Ok(described) => described,
            Err(cause) => {
                return tracing::error!("cannot read the pillar and the schedule: {cause}");
            }
        };
        self.processes.profile = bytes_in(&described, "profile").unwrap_or_default().into();
        let flag = |key| described.get(key).is_some_and(Value::is_truthy);
        self.retry = self.retry.filter(|_| !flag("is_whole"));
        if !flag("is_whole") && !is_first {
            return;
        }
        let section = |key| described.get(key).and_then(Value::as_map).cloned().unwrap_or_default();
        let (mut schedule, plain) = (section("schedule"), &self.settings.plain);
        // Salt's minion saves its own jobs under such names.
        schedule.retain(|name, _| !name.to_string().starts_with("__"));
        if plain.mine_enabled && flag("has_mine") && self.sender.is_some() {
            let job = map! { "function" => "mine.update", "minutes" => plain.mine_interval, "return_job" => false };
            schedule.insert("__mine_interval", job);
        }
        self.schedule.update(&schedule, &ZonedDateTime::now());
        self.beacons.update(&section("beacons"));
    }

    fn refresh(&mut self) {
        let is_due = self.retry.is_some_and(|retry| Instant::now() >= retry);
        if self.described.is_some_and(|described| is_due || described != self.sources()) {
            self.describe();
        }
    }

    fn connected(&mut self, is_new: bool) {
        let (is_first, settings) = (self.described.is_none(), self.settings.clone());
        if is_new || self.retry.is_some() {
            self.describe();
        }
        self.send(Outgoing::SendKeptReturns);
        let tags = [format!("salt/minion/{}/start", settings.id), "minion_start".into()];
        let count =
            usize::from(is_new) * (1 + usize::from(settings.plain.enable_legacy_startup_events));
        for tag in tags.into_iter().take(count) {
            let data = format!(
                "Minion {} started at {}",
                settings.id,
                ZonedDateTime::now().strftime("%a %b %e %T %Y")
            );
            self.send(Outgoing::Fire(map! { "tag" => tag, "data" => data }));
        }
        match &*settings.plain.startup_states {
            "highstate" if is_first => self.start(Job::own(Call::of("state.highstate"))),
            "sls" if is_first && !settings.plain.sls_list.is_empty() => {
                self.start(Job::own(Call {
                    positional: vec![settings.plain.sls_list.clone().into()],
                    ..Call::of("state.sls")
                }));
            }
            _ => {}
        }
    }

    fn receive(&mut self, job: Job) {
        // Salt's master sends every job to every minion.
        if job.selects(&by_id(&self.settings), Sight::Id) == Some(false)
            || self.seen.iter().any(|jid| jid == job.jid())
        {
            return;
        }
        self.seen.push(job.jid().into());
        self.seen.drain(..self.seen.len().saturating_sub(REMEMBERED));
        if let Err(cause) = replace(&self.settings.own(SEEN), self.seen.join("\n").as_bytes()) {
            tracing::warn!("the job {} is remembered only until a restart: {cause}", job.jid());
        }
        self.refresh();
        self.start(job);
    }

    fn start(&mut self, job: Job) {
        let jid = job.jid().to_owned();
        tracing::info!("starting the job {jid}");
        if let Err(cause) = self.processes.start(job, self.settings.max_jobs()) {
            tracing::error!("cannot start the job {jid}: {cause}");
        }
    }

    /// Whether states have run since the tick before the last. A run may end within one.
    fn is_in_run(&mut self) -> bool {
        let is_running = running::others(&self.settings)
            .iter()
            .any(|job| job.text("fun").is_some_and(running::is_run));
        let last_run = version(&self.settings.own(LAST_RUN));
        let is_in_run = (std::mem::replace(&mut self.last_run, last_run) != last_run) || is_running;
        std::mem::replace(&mut self.was_in_run, is_in_run) || is_in_run
    }

    fn tick(&mut self) {
        self.processes.reap();
        self.refresh();
        let running = |name: &str| {
            let is_its = |job: &&Map| job.text("schedule") == Some(name);
            running::others(&self.settings)
                .iter()
                .filter(is_its)
                .count()
                .max(self.processes.scheduled_as(name))
        };
        for job in self.schedule.due(&ZonedDateTime::now(), running) {
            self.start(job);
        }
        let is_in_run = self.beacons.mind_runs() && self.is_in_run();
        let events = self.beacons.poll(&self.settings.id, is_in_run);
        if !events.is_empty() {
            self.send(Outgoing::Fire(map! { "events" => events }));
        }
    }
}
