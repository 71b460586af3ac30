//! The orchestration steps `salt.state` and `salt.function`.

use std::collections::BTreeMap;

use hostctl_lowstate::{Call, Job, JobRequest, Outcome, Selection};
use hostctl_modules::compile_inputs::{listed, split_names};
use hostctl_modules::remote_step::{Rollout, RunFunction, RunStates};
use hostctl_value::{Map, Value, map};

use crate::hosts::{Pace, Report};
use crate::reply::{JobError, Reply, Result, Verdict};
use crate::{Conductor, job_for};

/// How a step's hosts are judged.
struct Rules {
    rollout: Rollout,
    expects_all: bool,
    fails_hard: bool,
}

impl Rules {
    fn new(rollout: Rollout, expects_all: bool, fails_hard: bool) -> Rules {
        Rules {
            expects_all: rollout.expect_minions.unwrap_or(expects_all),
            fails_hard: rollout.failhard.unwrap_or(fails_hard),
            rollout,
        }
    }

    fn has_failed(&self, reports: &[Report]) -> bool {
        let excused = split_names(&self.rollout.fail_minions);
        let counts = |(name, result): &&Report| match Verdict::of(result) {
            Verdict::Succeeded => false,
            Verdict::Unreachable if !self.expects_all => false,
            _ => !excused.contains(name),
        };
        reports.iter().filter(counts).count() > self.rollout.allow_fail as usize
    }

    fn outcome(&self, reports: &[Report]) -> Outcome {
        let mut names = BTreeMap::<_, Vec<&str>>::new();
        let mut causes = Vec::new();
        for (name, result) in reports {
            names.entry(Verdict::of(result)).or_default().push(name);
            causes.extend(match result {
                Ok(Reply::Run(run)) if !run.has_succeeded() => {
                    Some(format!("{name}: {}", run.failure_summary()))
                }
                Ok(Reply::Data { value: Value::List(errors), status: 1.. }) => {
                    errors.first().map(|error| format!("{name}: {error}"))
                }
                Ok(_) | Err(JobError::NotStarted) => None,
                Err(cause) => Some(format!("{name}: {cause}")),
            });
        }
        let is_cut_short = names.contains_key(&Verdict::NotStarted);
        let summary =
            names.iter().map(|(verdict, names)| format!("{verdict}: {}", names.join(", ")));
        let comment = summary.chain(causes).collect::<Vec<_>>().join("\n");
        Outcome::new(!self.has_failed(reports) && !is_cut_short, comment)
    }
}

impl Conductor {
    pub(crate) fn run_states(
        &self,
        step: RunStates,
        is_preview: bool,
        fails_hard: bool,
    ) -> Result<Outcome> {
        let RunStates { exclude, highstate, queue, sls, test, rollout, inputs } = step;
        let selection = Selection {
            names: if highstate { vec![] } else { split_names(&sls) },
            excluded: exclude.into_iter().flat_map(as_exclusions).collect(),
            ..Selection::default()
        };
        // As in Salt, a step that says `test: false` runs even in a preview.
        let is_preview = test.unwrap_or(is_preview);
        let mut keywords = map! {
            "mods" => selection.names.clone(), "exclude" => selection.excluded.clone(), "queue" => queue,
            "test" => is_preview, "pillar" => inputs.pillar.clone(), "saltenv" => inputs.saltenv.clone(),
            "pillarenv" => inputs.pillarenv.clone(),
        };
        keywords.retain(|_, value| value.is_truthy());
        let call = Call { keywords, ..Call::of("state.apply") };
        let mut request = inputs.request(Job::Run(selection));
        request.settings.extend([("test", is_preview), ("state_queue", queue)]);
        let rules = Rules::new(rollout, true, fails_hard);
        let reports = self.roll_out(&rules, Ok(request), &call)?;
        if reports.is_empty() {
            return Ok(Outcome::new(!rules.expects_all, self.nothing_matches(&rules.rollout.tgt)));
        }
        let mut outcome = rules.outcome(&reports);
        let shown = reports.into_iter().filter_map(|(name, result)| match result {
            Ok(Reply::Run(run)) if run.has_changed() || !run.has_succeeded() => {
                Some((name, run.states))
            }
            _ => None,
        });
        let shown: Map = shown.collect();
        if !shown.is_empty() {
            outcome.changes = map! { "out" => "highstate", "ret" => shown };
            outcome.result.take_if(|result| *result && is_preview);
        }
        Ok(outcome)
    }

    pub(crate) fn run_function(
        &self,
        step: RunFunction,
        is_preview: bool,
        fails_hard: bool,
    ) -> Result<Outcome> {
        let RunFunction { name, arg, kwarg, rollout } = step;
        if is_preview {
            let comment = format!("{name} would be called on '{}'", rollout.tgt);
            return Ok(Outcome { comment, ..Outcome::default() });
        }
        let call = Call { function: name, positional: arg, keywords: kwarg };
        let request = job_for(call.clone()).map_err(JobError::other);
        let rules = Rules::new(rollout, false, fails_hard);
        let reports = self.roll_out(&rules, request, &call)?;
        if reports.is_empty() {
            return Ok(Outcome::new(false, self.nothing_matches(&rules.rollout.tgt)));
        }
        let mut outcome = rules.outcome(&reports);
        let answers = reports.into_iter().filter_map(|(name, result)| Some((name, result.ok()?)));
        match answers.collect::<Map>() {
            none if none.is_empty() => outcome.result = Some(false),
            answers => outcome.changes = map! { "ret" => answers },
        }
        Ok(outcome)
    }

    /// Runs a request on a step's hosts, and the same `call` on its minions, in batches. A batch
    /// starts only when the whole of the one before it has ended.
    fn roll_out(
        &self,
        rules: &Rules,
        request: Result<JobRequest>,
        call: &Call,
    ) -> Result<Vec<Report>> {
        let Rollout { tgt, tgt_type, batch, subset, timeout, .. } = &rules.rollout;
        let timeout = timeout.filter(|limit| !limit.is_zero());
        let request = request.map(|request| JobRequest { timeout, ..request });
        let minions = self.select_minions(tgt_type, tgt)?;
        if minions.is_empty() {
            request.as_ref().map_err(Clone::clone)?;
        }
        let (hosts, mut reports) = self.select(tgt_type, tgt)?;
        reports.retain(|(name, _)| minions.binary_search(name).is_err());
        reports.iter().for_each(|(name, result)| self.observer.ended(name, Verdict::of(result)));
        let hosts = hosts.into_iter().map(|host| (host.name.clone(), Some(host)));
        let mut members: Vec<_> = hosts.chain(minions.into_iter().map(|id| (id, None))).collect();
        if let Some(count) = subset {
            fastrand::shuffle(&mut members);
            members.truncate(*count as usize);
        }
        let size = batch.map_or(members.len(), |batch| batch.size(members.len()));
        for batch in members.chunks(size.max(1)) {
            if rules.fails_hard && rules.has_failed(&reports) {
                batch.iter().for_each(|(name, _)| self.observer.ended(name, Verdict::NotStarted));
                reports.extend(
                    batch.iter().map(|(name, _)| (name.clone(), Err(JobError::NotStarted))),
                );
                continue;
            }
            let hosts: Vec<_> = batch.iter().filter_map(|(_, host)| host.clone()).collect();
            if !hosts.is_empty() {
                let request = request.as_ref().map_err(Clone::clone)?;
                reports.extend(self.run_on_each(&hosts, request, Pace::default()));
            }
            let ids = batch.iter().filter(|(_, host)| host.is_none()).map(|(id, _)| id.clone());
            reports.extend(self.run_on_minions(&ids.collect::<Vec<_>>(), call, timeout)?);
        }
        Ok(reports)
    }
}

/// The exclusions in one entry of `exclude`: `id: X`, `sls: X`, or names with commas between them.
fn as_exclusions(entry: Value) -> Vec<Value> {
    if entry.is_scalar() { listed(Some(entry)) } else { vec![entry] }
}
