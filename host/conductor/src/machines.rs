//! Carries out one request for one machine.

use std::sync::Arc;
use std::sync::atomic::AtomicBool;

use hostctl_compiler::{Callable, Compile, Grains, Machine, RemoteMachine, Session, Site, Stage};
use hostctl_lowstate::operation::{Operation, OperationError};
use hostctl_lowstate::{Call, CommandLimits, Failure, Job, JobRequest, Returned, Settings, Tree};
use hostctl_modules::table;
use hostctl_system::{SLOW_GRAINS, System};
use hostctl_targets::{Connection, Host, Timeouts};
use hostctl_value::{Map, Value};

use crate::link::Link;
use crate::reply::{JobError, Reply, Result};
use crate::{Conductor, Local};

/// The settings that a target's grains depend on.
const FOR_GRAINS: [&str; 2] = ["enable_fqdns_grains", "master"];

/// The settings that a target's states and functions read.
pub const FOR_MODULES: [&str; 3] = ["backup_mode", "failhard", "state_max_parallel"];

/// A target, with an open connection to it.
pub struct Remote<'a> {
    pub host: &'a Host,
    pub connection: Arc<Connection>,
}

impl Remote<'_> {
    /// The settings that a target is told: only these `keys` of the site's, and those that the
    /// roster has for it.
    pub fn opts(&self, site: &Map, keys: &[&str]) -> Map {
        let shared =
            keys.iter().filter_map(|key| Some((Value::from(*key), site.get(key)?.clone())));
        shared.chain(self.host.minion_opts.clone()).collect()
    }

    fn as_minion(&self, site: &Site) -> Result<(Local, Grains)> {
        let (connection, given) = (self.connection.clone(), self.host.grains.clone());
        let opts = self.opts(&site.config().opts, &FOR_GRAINS);
        let is_replaced = self.host.replaces_grains;
        let detect = move |id: Option<&str>| {
            if is_replaced {
                return Ok((id.unwrap_or_default().into(), given.clone().into()));
            }
            let (detected, mut fixed) = connection.grains(id, &opts, false)?;
            fixed.extend(given.clone());
            let id = id.or(fixed.text("id")).or(detected.text("id")).unwrap_or_default().to_owned();
            fixed.insert("id", &id);
            // A failure here is kept by the connection, and fails the job.
            let (connection, opts) = (connection.clone(), opts.clone());
            let slow = move || connection.grains(None, &opts, true).unwrap_or_default().0;
            Ok::<_, JobError>((
                id,
                Arc::new(Grains::new(detected, &SLOW_GRAINS, slow)).overlaid(&[], fixed),
            ))
        };
        let (id, grains) = detect(self.host.id.as_deref())?;
        let fixed = id.clone();
        let again = move || detect(Some(&fixed)).map(|(_, grains)| grains).map_err(Failure::new);
        Ok((Local { id, detect_grains: Arc::new(again) }, grains))
    }
}

/// A connection, with the settings that a target is told for each call.
struct Reached(Arc<Connection>, Settings);

impl RemoteMachine for Reached {
    fn call(
        &self,
        call: Call,
        tree: &dyn Tree,
        command_limits: Option<CommandLimits>,
    ) -> std::result::Result<Returned, Failure> {
        let settings = Settings { command_limits, ..self.1.clone() };
        self.0.call(call, tree, &settings, None).map_err(Failure::new)?
    }

    fn perform(
        &self,
        operation: Operation,
        command_limits: Option<CommandLimits>,
    ) -> std::result::Result<std::result::Result<Value, OperationError>, Failure> {
        self.0
            .perform(operation, Settings { command_limits, ..self.1.clone() })
            .map_err(Failure::new)
    }
}

impl Conductor {
    /// Carries out a request on the machine that hostctl runs on.
    pub fn run_here(&self, local: &Local, request: JobRequest) -> Result<Reply> {
        let lock = |settings| {
            let system = System::local(None);
            system.files.lock_for_run(&settings).map(|()| system).map_err(JobError::other)
        };
        let locked = self
            .queues(&request)
            .then(|| lock(queued(self.site.config().opts.clone())))
            .transpose()?;
        let site = self.site_for(&request.settings)?;
        let grains = (local.detect_grains)().map_err(JobError::other)?;
        let mut compile = site.compile_for(&local.id, grains, request.pillar.clone());
        compile.mine = self.mine(self.master.is_none());
        compile.runners = self.runners(site.config().opts.flag("test"));
        compile.daemon = self.daemon.clone();
        if self.is_confined {
            compile.machine = Machine::Absent;
        }
        Conductor { locked, ..self.clone() }.run_job(&site, compile, local, None, request)
    }

    /// Whether a request waits for its machine's lock. It then does so first, since its grains and
    /// templates must see what the run before it did.
    fn queues(&self, request: &JobRequest) -> bool {
        let is_set = |key| {
            request
                .settings
                .get(key)
                .or(self.site.config().opts.get(key))
                .is_some_and(Value::is_truthy)
        };
        matches!(request.job, Job::Run(_))
            && is_set("state_queue")
            && !is_set("test")
            && self.master.is_none()
            && !self.is_in_run
    }

    /// Connects to a host, and carries out a request there.
    pub fn run_on(&self, host: &Host, request: JobRequest) -> Result<Reply> {
        let connection = host.address.connect(&self.shared.helpers, self.timeouts(&request))?;
        self.run_through(&Remote { host, connection: connection.into() }, request)
    }

    pub(crate) fn timeouts(&self, request: &JobRequest) -> Timeouts {
        Timeouts { limits: self.site.config().limits, overall: request.timeout }
    }

    pub(crate) fn run_through(&self, remote: &Remote, request: JobRequest) -> Result<Reply> {
        // What a host does is never part of the orchestration that reached it.
        let conductor = Conductor { master: None, ..self.clone() };
        if conductor.queues(&request) {
            remote.connection.lock(queued(remote.host.minion_opts.clone()))?;
        }
        let site = self.site_for(&request.settings)?;
        conductor.with_compile(&site, remote, request.pillar.clone(), |compile, minion| {
            conductor.run_job(&site, compile, minion, Some(remote), request)
        })
    }

    pub(crate) fn with_compile<T>(
        &self,
        site: &Site,
        remote: &Remote,
        pillar: Map,
        work: impl FnOnce(Compile, &Local) -> Result<T>,
    ) -> Result<T> {
        let (minion, grains) = remote.as_minion(site)?;
        let mut compile = site.compile_for(&minion.id, grains, pillar);
        compile.add_opts(&remote.host.minion_opts);
        compile.mine = self.mine(true);
        let (opts, test) =
            (remote.opts(&site.config().opts, &FOR_MODULES), site.config().opts.flag("test"));
        let settings = Settings { opts, test, ..Settings::default() };
        compile.machine =
            Machine::Elsewhere(Arc::new(Reached(remote.connection.clone(), settings)));
        let result = work(compile, &minion);
        remote.connection.check()?;
        result
    }

    /// The site with a job's settings. Within an orchestration it is always opened afresh, so that
    /// each step sees the trees as the earlier ones left them.
    pub(crate) fn site_for(&self, settings: &Map) -> Result<Arc<Site>> {
        if settings.is_empty() && self.depth == 0 {
            return Ok(self.site.clone());
        }
        self.site.reopen(settings.clone()).map(Arc::new).map_err(JobError::other)
    }

    fn run_job(
        &self,
        site: &Arc<Site>,
        mut compile: Compile,
        minion: &Local,
        remote: Option<&Remote>,
        request: JobRequest,
    ) -> Result<Reply> {
        let name = remote.map(|remote| &*remote.host.name);
        let (host, holds_lock) = (
            remote.map(|remote| remote.host.clone()),
            Arc::new(AtomicBool::new(self.queues(&request))),
        );
        compile.jobs = (!self.is_confined)
            .then(|| self.nested_jobs(site.clone(), minion.clone(), host, holds_lock.clone()));
        if let Job::Render { is_pillar, names, stage } = &request.job {
            let rendered = compile.render(*is_pillar, names, *stage);
            self.pass_on_warnings(name, &compile);
            return Ok(rendered?.into());
        }
        let detect = minion.detect_grains.clone();
        let mut session = Session::new(compile, Box::new(move || detect()));
        let reply = self.in_session(&mut session, remote, request, &holds_lock);
        self.pass_on_warnings(name, session.compile());

        reply
    }

    fn in_session(
        &self,
        session: &mut Session,
        remote: Option<&Remote>,
        request: JobRequest,
        holds_lock: &AtomicBool,
    ) -> Result<Reply> {
        let needs_pillar = match &request.job {
            _ if request.skips_pillar => false,
            Job::Function(call) => {
                table::function(&call.function).is_none_or(|function| function.needs_pillar)
                    || session.has_provider(Callable::Function, &call.function)?
            }
            Job::InContainer { .. } | Job::BuildImage { .. } => false,
            _ => true,
        };
        if needs_pillar {
            session.load_pillar().map_err(JobError::Pillar)?;
        } else if matches!(&request.job, Job::Function(call) if table::module_of(&call.function) == "grains")
        {
            session.load_grains()?;
        }
        match request.job.clone() {
            Job::Show(names, stage) => Ok(session.show(&names, stage)?.into()),
            Job::ListSls => Ok(sls_names(&session.show(&[], Stage::Low)?).into()),
            Job::Run(selection) => {
                let lowstate =
                    session.lowstate(&selection).map_err(|report| match self.master {
                        Some(_) => report.with_note(&session.compile().pillar_origin()),
                        None => report,
                    })?;
                self.pass_on_warnings(remote.map(|remote| &*remote.host.name), session.compile());
                if self.is_confined {
                    crate::confinement::check(session, &lowstate)?;
                }
                Link::new(self, session, remote, lowstate).apply(holds_lock).map(Reply::Run)
            }
            Job::Function(call) => Link::new(self, session, remote, Default::default()).call(call),
            _ => self.with_containers(remote, request),
        }
    }

    fn pass_on_warnings(&self, host: Option<&str>, compile: &Compile) {
        compile
            .take_warnings()
            .iter()
            .for_each(|report| self.observer.warn(host, &report.to_string()));
    }
}

fn queued(opts: Map) -> Settings {
    Settings { queue: true, opts, ..Settings::default() }
}

fn sls_names(chunks: &Value) -> Value {
    let named = |chunk: &Value| Some((chunk.get("__sls__")?.clone(), true));
    chunks.one_or_many().iter().filter_map(named).collect::<Map>().keys().cloned().collect()
}
