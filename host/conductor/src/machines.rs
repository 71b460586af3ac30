//! Carries out one order for one machine.

use std::sync::Arc;

use hostctl_compiler::{Compile, Grains, Machine, Session, Site, Stage};
use hostctl_executor::Failure;
use hostctl_machine::{CallError, SLOW_GRAINS};
use hostctl_targets::{Connection, Host, Patience};
use hostctl_value::{Map, Value};

use crate::link::Link;
use crate::reply::{JobError, Reply, Result};
use crate::{Conductor, Job, Local, Order};

/// The settings that a target's grains depend on.
const FOR_GRAINS: [&str; 2] = ["enable_fqdns_grains", "master"];

pub struct Remote<'a> {
    pub host: &'a Host,
    pub connection: Arc<Connection>,
}

impl Remote<'_> {
    /// Of the site's settings, a target is told only these, and those that the roster has for it.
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
            let mut known = connection.grains(id, &opts, false)?;
            known.extend(given.clone());
            let id = id.or(known.text("id")).unwrap_or_default().to_owned();
            known.insert("id", &id);
            // A failure here is kept by the connection, and fails the job.
            let (connection, opts) = (connection.clone(), opts.clone());
            let slow = move || connection.grains(None, &opts, true).unwrap_or_default();
            Ok::<_, JobError>((id, Grains::new(known, &SLOW_GRAINS, slow)))
        };
        let (id, grains) = detect(self.host.id.as_deref())?;
        let fixed = id.clone();
        let again = move || detect(Some(&fixed)).map(|(_, grains)| grains).map_err(Failure::new);
        Ok((Local { id, detect_grains: Arc::new(again) }, grains))
    }
}

impl Conductor {
    pub fn run_here(&self, local: &Local, order: Order) -> Result<Reply> {
        let site = self.site_for(&order.settings)?;
        let grains = (local.detect_grains)().map_err(JobError::other)?;
        let mut compile = site.compile_for(&local.id, grains, order.pillar.clone());
        compile.runners = self.runners(site.config().opts.flag("test"));
        self.carry_out(compile, local, None, order)
    }

    pub fn run_on(&self, host: &Host, order: Order) -> Result<Reply> {
        let connection = host.address.connect(&self.shared.helpers, self.patience(&order))?;
        self.run_through(&Remote { host, connection: connection.into() }, order)
    }

    pub(crate) fn patience(&self, order: &Order) -> Patience {
        Patience { limits: self.site.config().limits, for_all: order.timeout }
    }

    pub(crate) fn run_through(&self, remote: &Remote, order: Order) -> Result<Reply> {
        let site = self.site_for(&order.settings)?;
        // What a host does is never part of the orchestration that reached it.
        let conductor = Conductor { master: None, ..self.clone() };
        conductor.with_compile(&site, remote, order.pillar.clone(), |compile, minion| {
            conductor.carry_out(compile, minion, Some(remote), order)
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
        let connection = remote.connection.clone();
        compile.machine = Machine::Elsewhere(Arc::new(move |name, arguments| {
            connection.probe(name, arguments).map_err(CallError::other)
        }));
        let result = work(compile, &minion);
        remote.connection.check()?;
        result
    }

    /// Within an orchestration, each step sees the trees as the earlier ones left them.
    pub(crate) fn site_for(&self, settings: &Map) -> Result<Arc<Site>> {
        if settings.is_empty() && self.depth == 0 {
            return Ok(self.site.clone());
        }
        self.site.reopen(settings.clone()).map(Arc::new).map_err(JobError::other)
    }

    fn carry_out(
        &self,
        compile: Compile,
        minion: &Local,
        remote: Option<&Remote>,
        order: Order,
    ) -> Result<Reply> {
        let name = remote.map(|remote| &*remote.host.name);
        if let Job::Render { is_pillar, names, stage } = &order.job {
            let rendered = compile.render(*is_pillar, names, *stage);
            self.pass_on_warnings(name, &compile);
            return Ok(rendered?.into());
        }
        let detect = minion.detect_grains.clone();
        let mut session = Session::new(compile, Box::new(move || detect()));
        let reply = self.in_session(&mut session, remote, order);
        self.pass_on_warnings(name, session.compile());
        if remote.is_none() && self.depth == 0 {
            // The process is about to end, which frees all this faster than dropping it would.
            std::mem::forget(session);
        }
        reply
    }

    fn in_session(
        &self,
        session: &mut Session,
        remote: Option<&Remote>,
        order: Order,
    ) -> Result<Reply> {
        let needs_pillar = match &order.job {
            Job::Function(call) => hostctl_executor::needs_pillar(&call.function),
            Job::InContainer { .. } | Job::BuildImage { .. } => false,
            _ => true,
        };
        if needs_pillar {
            session.load_pillar().map_err(JobError::Pillar)?;
        }
        match order.job.clone() {
            Job::Show(names, stage) => Ok(session.show(&names, stage)?.into()),
            Job::Names => Ok(sls_names(&session.show(&[], Stage::Low)?).into()),
            Job::Run(selection) => {
                let lowstate =
                    session.lowstate(&selection).map_err(|report| match self.master {
                        Some(_) => report.with_note(&session.compile().pillar_origin()),
                        None => report,
                    })?;
                self.pass_on_warnings(remote.map(|remote| &*remote.host.name), session.compile());
                let finished = Link::new(self, session, remote, &lowstate).apply();
                if remote.is_none() && self.depth == 0 {
                    std::mem::forget(lowstate);
                }
                finished.map(Reply::Run)
            }
            Job::Function(call) => Link::new(self, session, remote, &Default::default()).call(call),
            _ => self.with_containers(remote, order),
        }
    }

    fn pass_on_warnings(&self, host: Option<&str>, compile: &Compile) {
        compile
            .take_warnings()
            .iter()
            .for_each(|report| self.watcher.warn(host, &report.to_string()));
    }
}

fn sls_names(chunks: &Value) -> Value {
    let named = |chunk: &Value| Some((chunk.get("__sls__")?.clone(), true));
    chunks.one_or_many().iter().filter_map(named).collect::<Map>().keys().cloned().collect()
}
