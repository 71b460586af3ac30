//! Renders files of one root for one minion.

use std::collections::HashMap;
use std::sync::Arc;

use hostctl_config::Config;
use hostctl_roots::{Kind, Root, View};
use hostctl_sandbox::{Document, Extent, Location, Minion, Outcome, Problem, Render};
use hostctl_value::{Map, Value};

use crate::functions::HostFunctions;
use crate::matcher::Matcher;
use crate::sls::Sls;
use crate::{Compile, Report};

pub struct Renderer<'a, K> {
    pub compile: &'a Compile<'a>,
    pub root: &'a Root<K>,
    pub minion: Minion,
}

/// A rendered SLS or top file.
pub struct Page {
    pub data: Map,
    pub aliases: Arc<Value>,
    file: Location,
    landmarks: HashMap<String, Location>,
}

impl Page {
    /// Where a top-level key was written.
    pub fn place_of(&self, key: &str) -> Location {
        self.landmarks.get(key).unwrap_or(&self.file).clone()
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
        let mut outcome =
            work(Render::new(&site.sandbox, self.root, self.minion.clone(), Box::new(functions)))?;
        outcome.warnings.drain(..).for_each(|warning| self.warn(warning));
        Ok(outcome)
    }

    fn render(&self, sls: &Sls, variables: Map, extent: Extent) -> Result<Outcome, Problem> {
        let mut context = sls.context(self);
        context.extend(variables);
        let pipeline = self.config().name("renderer").unwrap_or("jinja|yaml");
        self.run(|render| render.file(&sls.file, pipeline, &context, extent))
            .map_err(|problem| problem.during(format_args!("cannot render {sls}")))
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
                return Err(Problem::new(message).at([sls.file.clone()]));
            }
        };
        Ok(Page {
            data,
            aliases: aliases.into(),
            file: sls.file.clone(),
            landmarks: landmarks.into_iter().collect(),
        })
    }
}
