//! Orchestrations, and the runners that one can call.

use std::sync::Arc;

use hostctl_compiler::{Hook, Machine};
use hostctl_executor::errands::{Inputs, RUNNERS, RunRunner};
use hostctl_executor::{Call, Outcome};
use hostctl_machine::CallError;
use hostctl_value::{Map, Value, map};

use crate::reply::{JobError, Reply, Result, Verdict};
use crate::{Conductor, Local, Order};

impl Conductor {
    pub fn orchestrate(&self, master: &Local, order: Order) -> Result<Reply> {
        let limit = self.site.config().limits.nesting;
        if self.depth >= limit {
            let message = format!("orchestrations nest more than {limit} deep (limits.nesting)");
            return Err(JobError::Other(message));
        }
        let (master, depth) = (master.clone(), self.depth + 1);
        Conductor { master: Some(master.clone()), depth, ..self.clone() }.run_here(&master, order)
    }

    /// `saltutil.runner`, within an orchestration.
    pub(crate) fn runners(&self, is_preview: bool) -> Option<Hook> {
        let conductor = self.master.is_some().then(|| self.clone())?;
        Some(Arc::new(move |_, arguments| {
            let (mut keywords, mut given) = (arguments.keywords, arguments.positional.into_iter());
            let [name, positional, more] = ["name", "arg", "kwarg"]
                .map(|key| given.next().or_else(|| keywords.remove(key)).unwrap_or_default());
            keywords.extend(more.as_map().cloned().unwrap_or_default());
            let positional = positional.one_or_many().into();
            let call = Call { function: name.to_string(), positional, keywords };
            conductor.runner(call, is_preview).map(|(value, _)| value).map_err(CallError::other)
        }))
    }

    pub(crate) fn run_runner(&self, step: RunRunner, is_preview: bool) -> Result<Outcome> {
        let RunRunner { name, arg, mut kwarg, exclude, minion, mods, test, inputs } = step;
        if is_preview {
            return Ok(Outcome {
                comment: format!("{name} would be called"),
                ..Outcome::default()
            });
        }
        let Inputs { pillar, pillarenv, saltenv } = inputs;
        let named = map! {
            "exclude" => exclude, "minion" => minion, "mods" => mods, "test" => test,
            "pillar" => (!pillar.is_empty()).then_some(pillar),
            "pillarenv" => pillarenv, "saltenv" => saltenv,
        };
        kwarg.extend(named.into_iter().filter(|(_, value)| !value.is_null()));
        let call = Call { function: name.clone(), positional: arg, keywords: kwarg };
        let (value, has_succeeded) = self.runner(call, false)?;
        let comment = format!("{name} {}", if has_succeeded { "was called" } else { "failed" });
        Ok(Outcome { changes: map! { "return" => value }, ..Outcome::new(has_succeeded, comment) })
    }

    /// Its value, and whether it succeeded. It gets a thread, since the caller may be deep in a
    /// render, whose CPU time is limited.
    fn runner(&self, call: Call, is_preview: bool) -> Result<(Value, bool)> {
        let work = || match &*call.function {
            "pillar.show_pillar" => Ok((self.show_pillar(call)?.into(), true)),
            // The tree's modules are read where they lie, so there is never anything to copy.
            "saltutil.sync_all" => Ok((Map::new().into(), true)),
            name if RUNNERS.contains(&name) => self.nested(call, is_preview),
            name => Err(JobError::Other(format!(
                "the runner '{name}' is not supported; there are {}",
                RUNNERS.join(", ")
            ))),
        };
        std::thread::scope(|scope| {
            let worker = self.thread().spawn_scoped(scope, work).map_err(JobError::other)?;
            worker.join().unwrap_or_else(|cause| std::panic::resume_unwind(cause))
        })
    }

    fn nested(&self, call: Call, is_preview: bool) -> Result<(Value, bool)> {
        let master =
            self.master.as_ref().ok_or_else(|| JobError::other("this is no orchestration"))?;
        let mut order = Order::of_call(Call { function: "state.sls".into(), ..call })?;
        order.settings.extend(is_preview.then_some(("test", true)));
        let result = self.orchestrate(master, order);
        let has_succeeded = Verdict::of(&result) == Verdict::Succeeded;
        let answer = map! {
            "data" => map! { &master.id => result? },
            "outputter" => "highstate",
            "retcode" => usize::from(!has_succeeded),
        };
        Ok((answer.into(), has_succeeded))
    }

    /// A host of the roster is asked for its grains. Any other has only its name, as in Salt, and
    /// the further keywords.
    fn show_pillar(&self, Call { positional, mut keywords, .. }: Call) -> Result<Map> {
        let id = positional.into_iter().next().or(keywords.remove("minion"));
        let id = id.map_or("*".into(), |id| id.to_string());
        let chosen = ["saltenv", "pillarenv"].map(|key| Some((key, keywords.remove(key)?)));
        let site = self.site_for(&chosen.into_iter().flatten().collect())?;
        if let Some(mut host) = self.roster()?.host(&id)? {
            host.grains.extend(keywords);
            return Conductor { site, ..self.clone() }
                .inspect(&host, |compile| Ok(compile.pillar(&[])?));
        }
        let grains: Map = map! { "id" => &id, "fqdn" => &id }.into_iter().chain(keywords).collect();
        let mut compile = site.compile_for(&id, grains.into(), Map::new());
        compile.machine = Machine::Absent;
        Ok(compile.pillar(&[])?)
    }
}
