//! Renders files of one root for one minion.

use std::collections::HashMap;
use std::sync::Arc;

use foldhash::fast::RandomState;
use hostctl_config::Config;
use hostctl_minion::matcher::Matcher;
use hostctl_roots::{Kind, Root, View};
use hostctl_sandbox::{
    Document, Extent, Extras, Location, Minion, Outcome, Problem, Read, Render, SEPARATOR,
};
use hostctl_value::{Map, Value};

use crate::functions::HostFunctions;
use crate::sls::Sls;
use crate::trace::Purpose;
use crate::{Compile, Report};

pub struct Renderer<'a, K> {
    pub compile: &'a Compile<'a>,
    pub root: &'a Root<K>,
    pub minion: Minion,
}

/// A rendered SLS or top file.
#[derive(Clone)]
pub struct Page {
    pub data: Map,
    pub aliases: Arc<Value>,
    file: Arc<Location>,
    landmarks: Arc<HashMap<String, Location, RandomState>>,
}

impl Page {
    /// Where a top-level key was written.
    pub fn place_of(&self, key: &str) -> Location {
        self.landmarks.get(key).unwrap_or(&self.file).clone()
    }

    /// Where a nested key was written, or else the nearest key above it that has a landmark.
    pub fn place_of_path(&self, path: &[String]) -> Location {
        let mut known = (1..=path.len())
            .rev()
            .filter_map(|depth| self.landmarks.get(&path[..depth].join(SEPARATOR)));
        known.next().unwrap_or(&self.file).clone()
    }
}

impl<K: Kind> Renderer<'_, K> {
    pub fn config(&self) -> &Config {
        &self.compile.site.config
    }

    pub fn view(&self) -> &View {
        self.root.view()
    }

    pub fn matcher(&self) -> Matcher<'_> {
        Matcher::new(&self.minion)
    }

    pub fn report(&self, problem: Problem) -> Report {
        Report::new(problem, self.root)
    }

    /// As `file:line`.
    pub fn shown(&self, place: &Location) -> String {
        let report = self.report(Problem::default().at([place.clone()]));
        report.place().map(|(file, line)| format!("{file}:{line}")).unwrap_or_default()
    }

    pub fn warn(&self, problem: Problem) {
        self.compile.warnings.borrow_mut().push(self.report(problem));
    }

    /// Gives `work` a fresh render, and keeps its warnings.
    pub fn run(
        &self,
        work: impl FnOnce(Render) -> Result<Outcome, Problem>,
    ) -> Result<Outcome, Problem> {
        let site = self.compile.site;
        let functions = HostFunctions {
            config: site.config.clone(),
            view: self.view().clone(),
            minion: self.minion.clone(),
            is_secret: K::SECRET,
            may_probe: self.compile.is_on_target && !K::SECRET,
            machine: self.compile.machine.clone(),
            runners: self.compile.runners.clone(),
        };
        let extras = Extras {
            reuse: self.compile.reuses.then(|| (&site.lasting.memos, &*site.config.digest)),
            // A comparison renders each minion twice.
            expects_repeat: self.compile.note(|trace| trace.purpose == Purpose::Watch)
                == Some(true),
            outlines: self.compile.note(|trace| trace.purpose != Purpose::Watch) == Some(true),
            supervisor: self.compile.supervisor.as_ref(),
        };
        let render = Render::new(
            if K::SECRET { &site.lasting.sandbox } else { &site.lasting.for_states },
            self.root,
            self.minion.clone(),
            Box::new(functions),
            extras,
        );
        let mut outcome = work(render)?;
        if let Some(supervisor) = extras.supervisor {
            supervisor.take_memory(match &outcome.output {
                Document::Text(text) => text.len(),
                Document::Data(data) => hostctl_sandbox::memory_of(data),
            })?;
            supervisor.may_go_on()?;
        }
        self.compile.note(|trace| {
            trace.renders.push((K::NAME, outcome.reads.reads.clone()));
            trace.secrets.extend_from_slice(&outcome.reads.secrets);
        });
        outcome.warnings.drain(..).for_each(|warning| self.warn(warning));
        Ok(outcome)
    }

    fn render(&self, sls: &Sls, variables: Map, extent: Extent) -> Result<Outcome, Problem> {
        let mut context = sls.context(self);
        context.extend(variables);
        let pipeline = self.config().name("renderer").unwrap_or("jinja|yaml");
        self.run(|render| render.file(&sls.file, pipeline, &context, extent)).map_err(|problem| {
            // A file that fails is still in use.
            let file = |at: &Location| {
                Read::File { environment: at.environment.clone(), path: at.path.clone() }.into()
            };
            self.compile.note(|trace| {
                trace.renders.push((K::NAME, problem.trace.iter().map(file).collect()))
            });
            problem.during(format_args!("cannot render {sls}"))
        })
    }

    pub fn text(&self, sls: &Sls) -> Result<Value, Problem> {
        Ok(self.render(sls, Map::new(), Extent::Text)?.output.into())
    }

    pub fn page(&self, sls: &Sls, variables: Map) -> Result<Page, Problem> {
        let Outcome { output, landmarks, aliases, .. } =
            self.render(sls, variables, Extent::Data)?;
        let data = match output {
            Document::Data(Value::Map(data)) => data,
            Document::Data(nothing) if !nothing.is_truthy() => Map::new(),
            other => {
                let message = format!(
                    "{sls} must render to a map, but it gives {}",
                    Value::from(other).kind()
                );
                return Err(Problem::new(message).at([Location::clone(&sls.file)]));
            }
        };
        Ok(Page { data, aliases, file: sls.file.clone(), landmarks })
    }
}
