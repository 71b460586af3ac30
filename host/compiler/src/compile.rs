//! One minion's compile: the minion, and the warnings and trace so far. Its work is in `stages.rs`.

use std::cell::RefCell;
use std::sync::Arc;

use hostctl_minion::matcher::Matcher;
use hostctl_sandbox::{Grains, Minion, Problem, Supervisor};
use hostctl_value::Map;

pub use hostctl_sandbox::Secrets;

use crate::daemon::Hook;
use crate::grain_changes::GrainChanges;
use crate::machine::Machine;
use crate::mine::population::Mine;
use crate::report::Report;
use crate::site::Site;
use crate::trace::{Purpose, Trace};

/// The compile of one site for one minion.
pub struct Compile<'a> {
    pub site: &'a Site,
    /// The minion before its pillar is compiled.
    pub minion: Minion,
    pub(crate) grain_changes: GrainChanges,
    /// The custom grains, once they have been found.
    pub(crate) custom_grains: RefCell<Option<Map>>,
    pub(crate) overrides: Map,
    pub(crate) warnings: RefCell<Vec<Report>>,
    pub(crate) trace: Option<RefCell<Trace>>,
    /// Whether states are about to run, in which case their renders may look at the machine.
    pub(crate) is_on_target: bool,
    /// Whether this compile shares render results with the site's other compiles.
    pub(crate) reuses: bool,
    /// Whether parsed files are kept for later renders, which pays even for one minion.
    pub(crate) keeps_parsed: bool,
    pub(crate) secrets: Secrets,
    pub machine: Machine,
    pub mine: Mine,
    /// The hook that answers `saltutil.runner` in an orchestration's states.
    pub runners: Option<Hook>,
    /// The hook for functions that compile or run states of their own, such as `state.show_sls`.
    pub jobs: Option<Hook>,
    pub daemon: Option<Arc<dyn crate::Daemon>>,
    pub supervisor: Option<Arc<dyn Supervisor>>,
}

impl Site {
    /// Starts a compile for one minion. `overrides` is pillar from the command line.
    pub fn compile_for(&self, id: &str, grains: Grains, overrides: Map) -> Compile<'_> {
        let mut opts = self.config.opts.clone();
        opts.insert("id", id);
        Compile {
            site: self,
            minion: Minion {
                grains: Arc::new(grains),
                pillar: Arc::default(),
                opts: Arc::new(opts),
            },
            overrides,
            warnings: RefCell::default(),
            trace: None,
            is_on_target: false,
            reuses: false,
            keeps_parsed: true,
            secrets: Secrets::Real,
            machine: Machine::Here,
            mine: Mine::Unknown,
            runners: None,
            jobs: None,
            daemon: None,
            grain_changes: GrainChanges::default(),
            custom_grains: RefCell::default(),
            supervisor: None,
        }
    }
}

impl Compile<'_> {
    /// A fresh compile of the same minion on another site, such as one from [`Site::at`].
    pub fn on<'b>(&self, site: &'b Site) -> Compile<'b> {
        let (minion, overrides) = (self.minion.clone(), self.overrides.clone());
        let (machine, runners) = (self.machine.clone(), self.runners.clone());
        let (is_on_target, reuses) = (self.is_on_target, self.reuses);
        Compile {
            site,
            minion,
            overrides,
            warnings: RefCell::default(),
            trace: None,
            is_on_target,
            reuses,
            keeps_parsed: self.keeps_parsed,
            secrets: self.secrets,
            machine,
            mine: self.mine.clone(),
            runners,
            jobs: self.jobs.clone(),
            daemon: self.daemon.clone(),
            grain_changes: self.grain_changes.clone(),
            custom_grains: RefCell::default(),
            supervisor: self.supervisor.clone(),
        }
    }

    pub fn id(&self) -> &str {
        Matcher::new(&self.minion).id
    }

    pub fn given(self, secrets: Secrets) -> Self {
        Compile { secrets, ..self }
    }

    pub fn reusing(self, reuses: bool) -> Self {
        Compile { reuses, keeps_parsed: reuses, ..self }
    }

    /// Lays this minion's own settings, except `id`, over the site's. This turns reuse off, since
    /// reuse goes by the site's settings.
    pub fn add_opts(&mut self, own: &Map) {
        let own = own.clone().into_iter().filter(|(key, _)| key.as_str() != Some("id"));
        Arc::make_mut(&mut self.minion.opts).extend(own);
        self.reuses = false;
    }

    /// Counts memory that the host's own work takes, and lets a server end the compile at its limits.
    pub(crate) fn charge(&self, bytes: impl FnOnce() -> usize) -> Result<(), Problem> {
        let Some(supervisor) = &self.supervisor else { return Ok(()) };
        supervisor.take_memory(bytes())?;
        supervisor.check_in()
    }

    pub fn warn(&self, report: Report) {
        self.warnings.borrow_mut().push(report);
    }

    /// The warnings so far, each once.
    pub fn take_warnings(&self) -> Vec<Report> {
        let unique: indexmap::IndexSet<Report> = self.warnings.take().into_iter().collect();
        unique.into_iter().collect()
    }
}

impl<'a> Compile<'a> {
    /// The same compile from its start, keeping a trace.
    pub fn traced(&self, purpose: Purpose) -> Compile<'a> {
        Compile { trace: Some(Trace { purpose, ..Trace::default() }.into()), ..self.on(self.site) }
    }

    /// The same compile from its start, with other access to secrets.
    pub fn with_secrets(&self, secrets: Secrets) -> Compile<'a> {
        let has_none = self.secrets == Secrets::Absent && secrets == Secrets::StandIns;
        Compile { secrets: if has_none { Secrets::Absent } else { secrets }, ..self.on(self.site) }
    }

    /// Lets `work` read or add to the trace. `None` if this compile keeps no trace.
    pub fn note<T>(&self, work: impl FnOnce(&mut Trace) -> T) -> Option<T> {
        self.trace.as_ref().map(|trace| work(&mut trace.borrow_mut()))
    }

    pub fn take_trace(&self) -> Trace {
        self.note(std::mem::take).unwrap_or_default()
    }

    /// Does `work`, and drops its warnings and faults. This is for files that the minion does not
    /// get.
    pub fn quietly<T>(&self, work: impl FnOnce() -> T) -> T {
        let (warnings, faults) =
            (self.warnings.borrow().len(), self.note(|trace| trace.faults.len()));
        let result = work();
        self.warnings.borrow_mut().truncate(warnings);
        self.note(|trace| trace.faults.truncate(faults.unwrap_or_default()));
        result
    }
}
