//! Chooses hosts from the roster, and works on many at once.

use std::sync::OnceLock;
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering};
use std::thread;
use std::time::Duration;

use hostctl_compiler::{Grains, Site};
use hostctl_config::Config;
use hostctl_lowstate::{Job, JobRequest};
use hostctl_targets::{Host, Roster};
use hostctl_value::{Map, Value, map};
use parking_lot::{Condvar, Mutex};

use crate::machines::Remote;
use crate::reply::{JobError, Reply, Result, Verdict};
use crate::{Batch, Conductor};

/// A host's name, and what became of it.
pub type Report = (String, Result<Reply>);

/// How many hosts are connected at once, across all parallel steps.
pub fn max_hosts(config: &Config) -> usize {
    let given = config.opts.get("ssh_max_procs").and_then(Value::as_int);
    given.map_or(25, |count| count.clamp(1, 256) as usize)
}

/// How a request is spread over many hosts.
#[derive(Clone, Copy, Default)]
pub struct Pace {
    pub batch: Option<Batch>,
    /// The pause before a host of a batch takes the place of one that has ended.
    pub wait: Duration,
    /// Whether no host of a batch starts once another has failed.
    pub fails_hard: bool,
}

/// The kind of target that follows `ssh:`, or `None` if that is the name of one host.
fn kind_of(pattern: &str) -> Option<&'static str> {
    let has_matcher = matches!(
        pattern.as_bytes(),
        [b'E' | b'L' | b'N' | b'S' | b'G' | b'P' | b'I' | b'J', b'@', ..]
    );
    let is_compound = has_matcher || pattern.contains(' ');
    is_compound.then_some("compound").or(hostctl_data::glob::is_pattern(pattern).then_some("glob"))
}

/// Whether a `--target` may stand for several hosts.
pub fn names_group(target: &str) -> bool {
    target.strip_prefix("ssh:").and_then(kind_of).is_some()
}

/// Bounds how many threads do something at once.
pub struct Semaphore {
    free: Mutex<usize>,
    freed: Condvar,
}

impl Semaphore {
    pub fn new(permits: usize) -> Semaphore {
        Semaphore { free: Mutex::new(permits), freed: Condvar::new() }
    }

    fn with_permit<T>(&self, work: impl FnOnce() -> T) -> T {
        let mut free = self.free.lock();
        self.freed.wait_while(&mut free, |free| *free == 0);
        *free -= 1;
        drop(free);
        let result = work();
        *self.free.lock() += 1;
        self.freed.notify_one();
        result
    }
}

impl Conductor {
    /// The site's roster, read on first use. It is empty if a file named `roster` does not exist.
    pub fn roster(&self) -> Result<&Roster> {
        let read = || {
            let config = self.site.config();
            // A tenant has no roster unless it names one.
            let has_none = self.is_confined || config.roster_file.as_os_str().is_empty();
            let is_missing =
                has_none || config.roster_file.ends_with("roster") && !config.roster_file.exists();
            let compile = self.site.compile_for("", Grains::default(), Map::new());
            let entries =
                if is_missing { Map::new() } else { compile.own_file(&config.roster_file)? };
            Ok(Roster::new(entries, config.roster_defaults.clone()))
        };
        self.shared.roster.get_or_init(read).as_ref().map_err(Clone::clone)
    }

    /// The hosts that `--target` names, and those that could not be asked whether they match.
    /// `ssh:` takes a host, a roster's id, a glob of them or a compound target.
    pub fn hosts_named(&self, target: &str) -> Result<(Vec<Host>, Vec<Report>)> {
        let wrong = || {
            let forms = "chroot:DIR, docker:NAME, podman:NAME or ssh:HOST";
            JobError::Other(format!("the target '{target}' must be {forms}"))
        };
        let spelled = Host::parse(target).ok_or_else(wrong)?;
        let Some(pattern) = target.strip_prefix("ssh:") else { return Ok((vec![spelled], vec![])) };
        let Some(kind) = kind_of(pattern) else {
            return Ok((vec![self.roster()?.host(pattern)?.unwrap_or(spelled)], vec![]));
        };
        let (mut hosts, unasked) = self.select(kind, &pattern.into())?;
        // A batch goes in the roster's order, whichever hosts had to be asked.
        let ids: Vec<_> = self.roster()?.ids().collect();
        hosts.sort_by_cached_key(|host| ids.iter().position(|id| *id == host.name));
        if hosts.is_empty() && unasked.is_empty() {
            return Err(JobError::Other(self.nothing_matches(&pattern.into())));
        }
        Ok((hosts, unasked))
    }

    pub(crate) fn nothing_matches(&self, target: &Value) -> String {
        let roster = self.site.config().roster_file.display();
        match &self.operator {
            Some(_) if self.is_confined => format!("no minion matches '{target}'"),
            Some(_) => {
                format!("no minion, and no host of the roster ({roster}), matches '{target}'")
            }
            None => format!("no host of the roster ({roster}) matches '{target}'"),
        }
    }

    /// The hosts that match, and those that could not be asked whether they do.
    pub(crate) fn select(&self, kind: &str, target: &Value) -> Result<(Vec<Host>, Vec<Report>)> {
        let (roster, opts) = (self.roster()?, &self.site.config().opts);
        let group = opts.get("ssh_list_nodegroups").and_then(|all| all.get(&target.to_string()));
        let (kind, target) = match group.filter(|_| kind == "nodegroup") {
            Some(members) => ("list", members),
            None => (kind, target),
        };
        let (mut hosts, mut unsure) = (Vec::new(), Vec::new());
        for id in roster.ids() {
            let compile = self.site.compile_for(id, map! { "id" => id }.into(), Map::new());
            match compile.is_selected(kind, target, true)? {
                Some(true) => hosts.extend(roster.host(id)?),
                Some(false) => {}
                None => unsure.extend(roster.host(id)?),
            }
        }
        let mut failures = Vec::new();
        let ask = |host: &Host| {
            self.inspect(&self.site, host, |compile| Ok(compile.is_selected(kind, target, false)?))
        };
        for (answer, host) in self.in_parallel(&unsure, unsure.len(), ask).into_iter().zip(unsure) {
            match answer {
                Ok(answer) => hosts.extend((answer == Some(true)).then_some(host)),
                Err(error) => failures.push((host.name, Err(error))),
            }
        }
        if ["glob", "list"].contains(&kind) && !self.is_confined {
            for name in hostctl_modules::compile_inputs::listed(Some(target.clone()))
                .iter()
                .map(Value::to_string)
            {
                match Host::parse(&name) {
                    _ if roster.ids().any(|id| id == name) => {}
                    Some(host) => hosts.push(host),
                    None if kind == "list" => {
                        let missing = hostctl_targets::TargetError::Unreachable(
                            "it is not in the roster".into(),
                        );
                        failures.push((name, Err(missing.into())));
                    }
                    None => {}
                }
            }
        }
        Ok((hosts, failures))
    }

    /// The sorted names of the hosts that match, and that answer.
    pub(crate) fn reachable(&self, kind: &str, target: &Value) -> Result<Vec<String>> {
        let (hosts, _) = self.select(kind, target)?;
        let ask = |host: &Host| self.inspect(&self.site, host, |_| Ok(host.name.clone())).ok();
        let mut names: Vec<_> =
            self.in_parallel(&hosts, hosts.len(), ask).into_iter().flatten().collect();
        names.sort();
        Ok(names)
    }

    /// Gives `work` a compile with the host's grains.
    pub(crate) fn inspect<T>(
        &self,
        site: &Site,
        host: &Host,
        work: impl FnOnce(hostctl_compiler::Compile) -> Result<T>,
    ) -> Result<T> {
        let connection =
            host.address.connect(&self.shared.helpers, self.timeouts(&Job::ListSls.into()))?;
        let remote = Remote { host, connection: connection.into() };
        self.with_compile(site, &remote, Map::new(), |compile, _| work(compile))
    }

    /// Carries out a request on many hosts at once, and gives the reports in the order of `hosts`.
    pub fn run_on_each(&self, hosts: &[Host], request: &JobRequest, pace: Pace) -> Vec<Report> {
        let width = pace.batch.map_or(hosts.len(), |batch| batch.size(hosts.len()));
        let (begun, has_failed) = (AtomicUsize::new(0), AtomicBool::new(false));
        let is_stopped = || self.observer.is_interrupted() || has_failed.load(Ordering::Relaxed);
        let results = self.in_parallel(hosts, width, |host| {
            if begun.fetch_add(1, Ordering::Relaxed) >= width && !is_stopped() {
                thread::sleep(pace.wait);
            }
            let result = if is_stopped() {
                Err(JobError::NotStarted)
            } else {
                self.run_on(host, request.clone())
            };
            let verdict = Verdict::of(&result);
            has_failed
                .fetch_or(pace.fails_hard && verdict != Verdict::Succeeded, Ordering::Relaxed);
            self.observer.ended(&host.name, verdict);
            result
        });
        hosts.iter().map(|host| host.name.clone()).zip(results).collect()
    }

    /// Works on at most `width` hosts at once.
    fn in_parallel<T: Send + Sync>(
        &self,
        hosts: &[Host],
        width: usize,
        work: impl Fn(&Host) -> T + Sync,
    ) -> Vec<T> {
        let (next, results) =
            (AtomicUsize::new(0), Vec::from_iter(hosts.iter().map(|_| OnceLock::new())));
        let take_turns = || {
            loop {
                let index = next.fetch_add(1, Ordering::Relaxed);
                let Some(host) = hosts.get(index) else { break };
                results[index].get_or_init(|| self.shared.connections.with_permit(|| work(host)));
            }
        };
        thread::scope(|scope| {
            // This thread works too, so the hosts are done even if no other can start.
            for _ in 1..width.min(max_hosts(self.site.config())) {
                _ = self.thread().spawn_scoped(scope, take_turns);
            }
            take_turns();
        });
        results.into_iter().filter_map(OnceLock::into_inner).collect()
    }
}
