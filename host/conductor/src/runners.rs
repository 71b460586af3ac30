//! Orchestrations, and the runners that one can call.

use std::sync::Arc;

use hostctl_compiler::{Hook, Machine};
use hostctl_lowstate::{Call, Failure, JobRequest, Outcome, RunnerJob};
use hostctl_modules::dispatch;
use hostctl_value::{Map, Value, map};

use crate::reply::{JobError, Reply, Result, Verdict};
use crate::{Conductor, Local};

impl Conductor {
    /// Runs an orchestration, with `master` as the minion whose states are its steps.
    pub fn orchestrate(&self, master: &Local, request: JobRequest) -> Result<Reply> {
        Conductor { master: Some(master.clone()), ..self.deeper("orchestrations")? }
            .run_here(master, request)
    }

    /// Calls a runner, as `salt-run` does.
    pub fn call_runner(&self, master: &Local, call: Call) -> Result<Value> {
        let conductor = Conductor { master: Some(master.clone()), ..self.clone() };
        conductor.runner(call, false).map(|(value, _)| value)
    }

    /// The hook that answers `saltutil.runner`, or `None` outside an orchestration.
    pub(crate) fn runners(&self, is_preview: bool) -> Option<Hook> {
        let conductor = self.master.is_some().then(|| self.clone())?;
        Some(Arc::new(move |call| {
            conductor.runner(call, is_preview).map(|(value, _)| value.into()).map_err(Failure::new)
        }))
    }

    /// `own` gives the value of one of the tree's own runners, if it has this one.
    pub(crate) fn run_runner(
        &self,
        call: Call,
        is_preview: bool,
        own: impl FnOnce(&Call) -> Result<Option<Value>>,
    ) -> Result<Outcome> {
        let name = call.function.clone();
        if is_preview {
            return Ok(Outcome {
                comment: format!("{name} would be called"),
                ..Outcome::default()
            });
        }
        let (value, has_succeeded) = match own(&call)? {
            Some(value) => (value, true),
            None => self.runner(call, false)?,
        };
        let comment = format!("{name} {}", if has_succeeded { "was called" } else { "failed" });
        Ok(Outcome { changes: map! { "return" => value }, ..Outcome::new(has_succeeded, comment) })
    }

    /// Calls a runner. Gives its value, and whether it succeeded.
    fn runner(&self, call: Call, is_preview: bool) -> Result<(Value, bool)> {
        if self.master_has_runner(&call.function) {
            let here = |call| self.native_runner(call, is_preview).map(|(value, _)| value);
            return Ok((self.master_runner(call, here)?, true));
        }
        self.native_runner(call, is_preview)
    }

    fn native_runner(&self, call: Call, is_preview: bool) -> Result<(Value, bool)> {
        let name = call.function.clone();
        let job = dispatch::runner_job(call).map_err(JobError::other)?;
        match &job {
            _ if !self.is_confined => {}
            RunnerJob::Done(_) => {}
            RunnerJob::Orchestrate(JobRequest { settings, .. }) => {
                // The server checks an environment's name only where a request gives it.
                let is_other = |key| {
                    settings.get(key).is_some_and(|name| {
                        !name.is_null() && name.as_str() != self.site.config().name(key)
                    })
                };
                if let Some(key) = ["saltenv", "pillarenv"].into_iter().find(|key| is_other(key)) {
                    return Err(crate::confinement::refusal(format_args!(
                        "another {key} for a nested orchestration"
                    )));
                }
            }
            _ => return Err(crate::confinement::refusal(format_args!("the runner {name}"))),
        }
        self.on_own_thread(|| match job {
            RunnerJob::Orchestrate(request) => self.nested_orchestration(request, is_preview),
            RunnerJob::ShowPillar { minion, settings, grains } => {
                Ok((self.show_pillar(&minion, &settings, grains)?.into(), true))
            }
            RunnerJob::Function(request) => {
                let reply = self.deeper("calls of runners")?.run_here(self.master()?, request);
                let has_succeeded = matches!(reply, Ok(Reply::Data { status: 0, .. }))
                    || Verdict::of(&reply) == Verdict::Succeeded;
                Ok((reply?.into(), has_succeeded))
            }
            RunnerJob::ListReachable { kind, target } => {
                Ok((self.reachable(&kind, &target)?.into(), true))
            }
            RunnerJob::Fetch => {
                self.site.fetch();
                Ok((true.into(), true))
            }
            RunnerJob::Done(value) => Ok((value, true)),
        })
    }

    fn master(&self) -> Result<&Local> {
        self.master.as_ref().ok_or_else(|| JobError::other("this is no orchestration"))
    }

    fn nested_orchestration(
        &self,
        mut request: JobRequest,
        is_preview: bool,
    ) -> Result<(Value, bool)> {
        let master = self.master()?;
        request.settings.extend(is_preview.then_some(("test", true)));
        let result = self.orchestrate(master, request);
        let has_succeeded = Verdict::of(&result) == Verdict::Succeeded;
        let answer = map! {
            "data" => map! { &master.id => result? },
            "outputter" => "highstate",
            "retcode" => usize::from(!has_succeeded),
        };
        Ok((answer.into(), has_succeeded))
    }

    /// Compiles a minion's pillar. A host of the roster is asked for its grains. Any other has only
    /// its name, as in Salt, and the given `grains`.
    fn show_pillar(&self, id: &str, settings: &Map, grains: Map) -> Result<Map> {
        let site = self.site_for(settings)?;
        if let Some(mut host) = self.roster()?.host(id)? {
            host.grains.extend(grains);
            return self.inspect(&site, &host, |compile| Ok(compile.pillar(&[])?));
        }
        let grains: Map = map! { "id" => id, "fqdn" => id }.into_iter().chain(grains).collect();
        let mut compile = site.compile_for(id, grains.into(), Map::new());
        (compile.machine, compile.mine) = (Machine::Absent, self.mine(false));
        Ok(compile.pillar(&[])?)
    }
}
