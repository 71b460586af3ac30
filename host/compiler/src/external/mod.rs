//! Runs one entry of `ext_pillar` or `master_tops`.

mod cache;
mod code;

use hostctl_config::{Source, SourceKind};
use hostctl_data::merge::merge;
use hostctl_roots::Granted;
use hostctl_sandbox::{Minion, PillarCall, Problem, ReadSet, Sandbox};
use hostctl_store::Kind;
use hostctl_value::{Map, Value, map};

use crate::compile::Secrets;
use crate::renderer::Renderer;
use crate::stores::put_stand_ins;
use crate::top::Matches;
use crate::{Compile, Report};

/// The data of the external pillar at `index`, or `None` if it is optional and fails.
pub fn pillar(compile: &Compile, index: usize, minion: &Minion) -> Result<Option<Map>, Report> {
    let run = Run::new(compile, index, minion);
    if run.source.kind == SourceKind::GitTrees {
        return of_git(&run, minion);
    }
    if compile.secrets == Secrets::Absent && run.source.masked {
        return Ok(None);
    }
    // The cache holds real secrets, and must never be given stand-ins.
    let is_real = compile.secrets == Secrets::Real;
    let lifetime = run.source.cache_for.filter(|_| is_real || run.source.masked);
    let cached = lifetime.map(|lifetime| cache::Entry::open(&run, lifetime)).transpose();
    let data = cached.and_then(|cached| {
        if let Some(data) = cached.as_ref().and_then(cache::Entry::get) {
            return Ok(data);
        }
        let (data, reads) = run.call(false)?;
        cached.filter(|_| is_real).map_or(Ok(()), |cached| cached.put(&data, &reads))?;
        Ok(data)
    });
    match data {
        Ok(data) => {
            compile.note(|trace| {
                trace.note_setter(format!("ext_pillar '{}'", run.source.name), &data)
            });
            Ok(Some(run.noting_secrets(data)))
        }
        Err(problem) if run.source.optional => {
            run.renderer.warn(run.failed("the optional ext_pillar", problem));
            Ok(None)
        }
        Err(problem) => Err(run.renderer.report(run.failed("ext_pillar", problem))),
    }
}

fn of_git(run: &Run, minion: &Minion) -> Result<Option<Map>, Report> {
    let (compile, mut data) = (run.renderer.compile, Map::new());
    for root in &compile.site.roots.git_pillars[run.index] {
        match crate::pillar::of_git_tree(compile, root, minion) {
            Ok(more) => merge(&mut data, more, compile.site.config.pillar_merging),
            Err(report) if run.source.optional => {
                compile
                    .warnings
                    .borrow_mut()
                    .push(report.with_note("the optional ext_pillar 'git' is left out"));
                return Ok(None);
            }
            Err(report) => return Err(report),
        }
    }
    Ok(Some(run.noting_secrets(data)))
}

/// The SLS names that the `master_tops` sources, or else the minion's server, give the minion.
pub fn master_tops(compile: &Compile, minion: &Minion) -> Result<Matches, Report> {
    if let Some(delivery) = &compile.site.caches.delivery {
        let listed = |(environment, names): (&Value, &Value)| {
            let names = names.one_or_many().iter().map(|name| (name.to_string(), None));
            (environment.to_string(), names.collect())
        };
        return Ok(delivery.tops.lock().iter().map(listed).collect());
    }
    let config = &compile.site.config;
    let minion = Minion { pillar: Default::default(), ..minion.clone() };
    let mut matches = Matches::new();
    for index in 0..config.master_tops.len() {
        let run = Run::new(compile, config.external_pillars.len() + index, &minion);
        let failed = |problem| run.renderer.report(run.failed("master_tops", problem));
        for (environment, names) in run.call(true).map_err(failed)?.0 {
            let names: Vec<String> = names.parse().map_err(|_| {
                failed(Problem::new("it must give a list of SLS names for each environment"))
            })?;
            let known = matches.entry(environment.to_string()).or_default();
            for name in names {
                known.extend(known.iter().all(|(other, _)| *other != name).then_some((name, None)));
            }
        }
    }
    Ok(matches)
}

struct Run<'a> {
    index: usize,
    source: &'a Source,
    renderer: Renderer<'a, Granted>,
}

impl<'a> Run<'a> {
    fn new(compile: &'a Compile, index: usize, minion: &Minion) -> Run<'a> {
        let site = compile.site;
        let source = site.config.sources().nth(index).expect("the index is of a source");
        let renderer =
            Renderer { compile, root: &site.roots.granted[index], minion: minion.clone() };
        Run { index, source, renderer }
    }

    fn noting_secrets(&self, mut data: Map) -> Map {
        if self.source.masked {
            if self.renderer.compile.secrets == Secrets::StandIns {
                data.iter_mut().for_each(|(key, value)| put_stand_ins(value, &key.to_string()));
            }
            self.renderer
                .compile
                .note(|trace| data.values().for_each(|value| trace.note_secrets(value)));
        }
        data
    }

    fn call(&self, wants_tops: bool) -> Result<(Map, ReadSet), Problem> {
        self.check_directories()?;
        let python = if wants_tops { None } else { self.python()? };
        let outcome = self.renderer.run(|render| {
            render.external_pillar(PillarCall {
                index: self.index,
                capabilities: &self.renderer.compile.site.capabilities[self.index],
                minion_id: self.renderer.matcher().id,
                config: &self.source.config,
                wants_tops,
                python: python.as_ref(),
            })
        })?;
        match Value::from(outcome.output) {
            Value::Map(data) => Ok((data, outcome.reads)),
            other => Err(Problem::new(format!("it gave {}, not a map", other.kind()))),
        }
    }

    /// What the Python plugin needs in order to run this source, or `None` if another plugin runs it.
    fn python(&self) -> Result<Option<Map>, Problem> {
        let (site, name) = (self.renderer.compile.site, &self.source.name);
        let is_preferred = site.config.prefers_salt(name);
        if !is_preferred && site.sandbox().has(Kind::ExtPillar, name) {
            // A built-in source has grants that the operator never meant for the tree's code.
            if Sandbox::is_embedded(Kind::ExtPillar, name)
                && site.pillar_code(self.index).is_ok_and(|code| !code.is_empty())
            {
                let problem = Problem::new(format!(
                    "the site's own Python for ext_pillar '{name}' is not used, since hostctl has a source of that name"
                ));
                self.renderer
                    .warn(problem.with_help(format!(
                        "to use it, put `prefer_salt: [{name}]` in the config"
                    )));
            }
            return Ok(None);
        }
        let code = site.pillar_code(self.index)?;
        let is_python = is_preferred || !code.is_empty() || site.sandbox().offers_salt().is_ok();
        Ok(is_python
            .then(|| map! { "code" => code.clone(), "opts" => site.config.settings_of(name) }))
    }

    /// Fails if a source needs a directory and none exists, which would look like an empty answer.
    fn check_directories(&self) -> Result<(), Problem> {
        let view = self.renderer.view();
        let exists = |directory| view.presence(directory).is_ok_and(|found| found.is_some());
        match view.environments().next() {
            Some(first) if self.source.needs_directory && !view.environments().any(exists) => {
                Err(Problem::new(format!("there is no directory {first}")))
            }
            _ => Ok(()),
        }
    }

    fn failed(&self, setting: &str, problem: Problem) -> Problem {
        problem.during(format_args!("{setting} '{}' failed", self.source.name))
    }
}
