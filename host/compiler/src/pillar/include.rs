//! One pillar SLS, with all that it includes.

use std::collections::{HashMap, HashSet};

use hostctl_data::merge::Layers;
use hostctl_sandbox::{Problem, memory_of};
use hostctl_value::{Map, Value, map};

use crate::renderer::{PillarRenderer, RenderedSls};
use crate::sls::{self, Sls};
use crate::trace::{Purpose, Setter};

/// Renders the pillar SLS of one environment, and follows their includes.
pub struct Includer<'a> {
    environment: &'a str,
    optional: &'a HashSet<(String, String)>,
    /// Each rendered SLS's own data. As in Salt, including it again gives that, without its
    /// includes.
    rendered: HashMap<String, RenderedSls>,
    /// The keys under which the SLS at hand is being included.
    under: Vec<String>,
}

impl<'a> Includer<'a> {
    pub fn new(environment: &'a str, optional: &'a HashSet<(String, String)>) -> Self {
        Includer { environment, optional, rendered: HashMap::new(), under: vec![] }
    }

    /// Finds an SLS. A missing one is an error, unless it is under `ignore_missing`.
    pub fn find(&self, renderer: &PillarRenderer, name: &str) -> Result<Option<Sls>, Problem> {
        match Sls::find(renderer.view(), self.environment, name)? {
            None if !self.optional.contains(&(self.environment.into(), name.into())) => {
                Err(sls::missing(renderer.view(), self.environment, name))
            }
            found => Ok(found),
        }
    }

    pub fn render(
        &mut self,
        renderer: &PillarRenderer,
        name: &str,
        mut defaults: Map,
        depth: usize,
    ) -> Result<Map, Problem> {
        sls::check_include_depth(renderer.config(), depth)?;
        let Some(sls) = self.find(renderer, name)? else { return Ok(Map::new()) };
        let mut rendered = renderer.render_sls(&sls, defaults.clone())?;
        let includes = rendered.data.remove("include");
        self.rendered.insert(name.into(), rendered.clone());
        let overrides = renderer.config().opts.flag("pillar_includes_override_sls");
        if overrides || includes.is_none() {
            self.note_setter(renderer, name, &rendered);
        }
        let Some(includes) = includes else { return Ok(rendered.data) };

        let place = rendered.place_of("include");
        let placed = |problem: Problem| problem.at([place.clone()]);
        let misshapen = || {
            placed(Problem::new(format!(
                "'include' in {sls} must list names, or `name: {{defaults: ..., key: ...}}`"
            )))
        };
        let mut layers = Vec::new();
        for include in includes.as_list().ok_or_else(misshapen)? {
            let (pattern, options) = include
                .as_map()
                .and_then(Map::first)
                .map_or((include, None), |(name, options)| (name, Some(options)));
            let options =
                options.map(|options| options.as_map().ok_or_else(misshapen)).transpose()?;
            // As in Salt, the defaults stay in force for the includes that follow.
            if let Some(options) = options {
                defaults = options
                    .get("defaults")
                    .map_or(Some(&Map::new()), Value::as_map)
                    .ok_or_else(misshapen)?
                    .clone();
            }
            let key = options.and_then(|options| options.text("key")).filter(|key| !key.is_empty());
            for included in self
                .names_for(renderer, &sls, pattern.as_str().ok_or_else(misshapen)?)
                .map_err(placed)?
            {
                let outer = self.under.len();
                self.under.extend(key.into_iter().flat_map(|key| key.split(':')).map(String::from));
                let data = match self.rendered.get(&included) {
                    Some(rendered) => {
                        self.note_setter(renderer, &included, rendered);
                        Ok(rendered.data.clone())
                    }
                    None => self.render(renderer, &included, defaults.clone(), depth + 1),
                };
                self.under.truncate(outer);
                let data = data
                    .or_else(|problem| renderer.tolerate(placed(problem)).map(|()| Map::new()))?;
                // Each include is a copy, which no sandbox has counted.
                let size = || data.keys().chain(data.values()).map(memory_of).sum();
                renderer.compile.charge(size).map_err(placed)?;
                if !data.is_empty() {
                    layers.push(
                        key.into_iter()
                            .flat_map(|key| key.rsplit(':'))
                            .fold(data, |inner, key| map! { key => inner }),
                    );
                }
            }
        }
        let config = renderer.config();
        if !overrides {
            self.note_setter(renderer, name, &rendered);
        }
        layers.insert(if overrides { 0 } else { layers.len() }, rendered.data);
        let mut layers = layers.into_iter();
        let mut merged = Layers::new(layers.next().unwrap_or_default(), config.pillar_merging);
        layers.for_each(|upper| merged.add(upper));
        Ok(merged.finish())
    }

    fn note_setter(&self, renderer: &PillarRenderer, name: &str, rendered: &RenderedSls) {
        renderer.compile.note(|trace| {
            let (value, Purpose::Explain(path)) =
                (trace.explained_in(&rendered.data, &self.under)?, &trace.purpose)
            else {
                return None;
            };
            let place = renderer
                .shown(&rendered.place_of_path(path.get(self.under.len()..).unwrap_or_default()));
            trace.setters.push(Setter {
                source: format!("SLS '{name}'"),
                place: Some(place),
                entry: None,
                value,
            });
            Some(())
        });
    }

    /// The SLS names that one include stands for. Salt looks a name up twice, from the root and
    /// then from the includer, and uses all it finds.
    fn names_for(
        &self,
        renderer: &PillarRenderer,
        includer: &Sls,
        pattern: &str,
    ) -> Result<Vec<String>, Problem> {
        let mut names = sls::matching(
            renderer.view(),
            self.environment,
            &pattern.trim_start_matches('.').replace('/', "."),
        )?;
        let resolved = pattern
            .strip_prefix('.')
            .map_or(pattern.into(), |rest| [includer.package(), vec![rest]].concat().join("."));
        names.extend(sls::matching(renderer.view(), self.environment, &resolved)?);
        Ok(if names.is_empty() { vec![resolved] } else { names })
    }
}
