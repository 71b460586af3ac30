//! Renders SLS files, and those that they include, into one highstate.

use std::collections::{HashMap, HashSet};
use std::sync::Arc;

use foldhash::fast::RandomState;
use hostctl_data::glob;
use hostctl_sandbox::Problem;
use hostctl_value::{Map, Value, map};
use indexmap::{IndexMap, IndexSet};

use super::chunks::text_of;
use super::declaration::{Declaration, argument, is_internal};
use crate::renderer::{RenderedSls, StateRenderer};
use crate::sls::{self, Sls};
use crate::top::Matches;

const FIRST_ORDER: i64 = 10_000;

pub type Declarations = IndexMap<Value, Declaration, RandomState>;

/// A highstate: the declarations by ID, with the `extend` and `exclude` that are yet to be applied.
#[derive(Default)]
pub struct High {
    pub states: Declarations,
    pub extensions: Vec<(Value, Declaration)>,
    pub exclusions: Option<Vec<Value>>,
    /// The SLS that gave no states. A requisite on one is met.
    pub empty_sls: HashSet<String>,
    /// Whether an extension has looked for its state among the values of arguments.
    pub was_searched: bool,
}

impl High {
    fn absorb(&mut self, other: High) -> Result<(), Problem> {
        self.extensions.extend(other.extensions);
        self.empty_sls.extend(other.empty_sls);
        if let Some(exclusions) = other.exclusions {
            self.exclusions.get_or_insert_default().extend(exclusions);
        }
        for (id, declaration) in other.states {
            if let Some(first) = self.states.get(&id).filter(|first| first.body != declaration.body)
            {
                let conflict = declaration.fault(
                    &id,
                    format!("has an ID that SLS '{}' uses too; IDs must be unique", first.sls()),
                );
                return Err(conflict.at([first.place.clone()]));
            }
            self.states.insert(id, declaration);
        }
        Ok(())
    }

    pub fn excluded_sls(&self) -> impl Iterator<Item = &str> {
        self.exclusions
            .iter()
            .flatten()
            .filter_map(|exclusion| exclusion.get("sls").unwrap_or(exclusion).as_str())
    }

    pub fn apply_exclusions(&mut self) {
        if self.exclusions.as_ref().is_none_or(Vec::is_empty) {
            return;
        }
        let names: HashSet<_> = self.states.values().map(Declaration::sls).collect();
        let names = glob::Index::new(names.into_iter().map(String::from).collect());
        let excluded = self.excluded_sls().flat_map(|pattern| names.find(pattern));
        let excluded: HashSet<&str> = excluded.map(|at| &*names.names()[at]).collect();
        let ids: HashSet<&Value> =
            self.exclusions.iter().flatten().filter_map(|exclusion| exclusion.get("id")).collect();
        self.states.retain(|id, state| !ids.contains(id) && !excluded.contains(state.sls()));
    }
}

impl From<High> for Value {
    fn from(High { states, extensions, exclusions, .. }: High) -> Value {
        let mut shown: Map = states.into_iter().map(|(id, state)| (id, state.body)).collect();
        if !extensions.is_empty() {
            shown.insert(
                "__extend__",
                extensions
                    .into_iter()
                    .map(|(id, state)| map! { id => state.body })
                    .collect::<Value>(),
            );
        }
        shown.extend(exclusions.map(|exclusions| ("__exclude__", exclusions)));
        shown.into()
    }
}

/// Renders the matched SLS, and all that they include, into one highstate.
pub fn render(renderer: &StateRenderer, matches: &Matches) -> Result<High, Problem> {
    build(renderer, matches, &mut |sls| renderer.render_sls(sls, Map::new()))
}

/// Gives the result of an SLS.
pub(super) type RenderSls<'a> = &'a mut dyn FnMut(&Sls) -> Result<RenderedSls, Problem>;

/// As [`render`], with the results that `render_sls` gives.
pub(super) fn build<'a>(
    renderer: &'a StateRenderer<'a>,
    matches: &'a Matches,
    render_sls: RenderSls<'a>,
) -> Result<High, Problem> {
    let mut builder = Builder {
        renderer,
        matches,
        render_sls,
        rendered: HashSet::default(),
        next_order: FIRST_ORDER,
    };
    let mut high = High::default();
    for (environment, patterns) in matches {
        for (pattern, place) in patterns {
            let placed = |problem: Problem| problem.at(place.clone());
            for name in sls::expand(renderer.view(), environment, pattern).map_err(placed)? {
                let rendered = builder.render(environment, &name, 0).map_err(placed);
                rendered
                    .and_then(|own| high.absorb(own))
                    .or_else(|problem| renderer.tolerate(problem))?;
            }
        }
    }
    let mut seen = IndexSet::new();
    high.extensions
        .retain(|(id, extension)| seen.insert((id.clone(), Value::from(extension.body.clone()))));
    Ok(high)
}

/// The highstate of one SLS that is given as text or as data. As in Salt, it stands alone, and its
/// states have no order but that of their requisites and names.
pub fn of_given(renderer: &StateRenderer, given: &Value) -> Result<High, Problem> {
    let sls = Sls::given(renderer.environment());
    let rendered = renderer.render_given(&sls, given)?;
    let mut others = ["include", "exclude", "extend", "extends"].into_iter();
    match others.find(|key| rendered.data.contains(key)) {
        Some(key) => {
            Err(Problem::new(format!("states that are not in a file cannot have '{key}'")))
        }
        None => declarations(rendered, &sls),
    }
}

struct Builder<'a> {
    renderer: &'a StateRenderer<'a>,
    matches: &'a Matches,
    render_sls: RenderSls<'a>,
    rendered: HashSet<(String, String), RandomState>,
    next_order: i64,
}

impl Builder<'_> {
    /// Renders one SLS with its includes. One that has been rendered before gives an empty
    /// highstate.
    fn render(&mut self, environment: &str, name: &str, depth: usize) -> Result<High, Problem> {
        sls::check_include_depth(self.renderer.config(), depth)?;
        if !self.rendered.insert((environment.into(), name.into())) {
            return Ok(High::default());
        }
        let sls = Sls::require(self.renderer.view(), environment, name)?;
        let mut rendered = (self.render_sls)(&sls)?;
        let includes = take_list(&mut rendered, "include", &sls)?;
        let place = rendered.place_of("include");
        let placed = |problem: Problem| problem.at([place.clone()]);
        let mut high = declarations(rendered, &sls)?;
        if high.states.is_empty() && includes.as_ref().is_none_or(Vec::is_empty) {
            high.empty_sls.insert(name.into());
        }
        for include in includes.unwrap_or_default() {
            let (environment, names) = self.resolve(&include, &sls).map_err(placed)?;
            for name in names {
                let mut included =
                    self.render(&environment, &name, depth + 1).or_else(|problem| {
                        self.renderer.tolerate(placed(problem)).map(|()| High::default())
                    })?;
                for state in included.states.values_mut() {
                    if let Value::List(includers) =
                        state.body.or_insert("__sls_included_from__", Value::List(vec![]))
                    {
                        includers.push(sls.name.as_str().into());
                    }
                }
                high.absorb(included)?;
            }
        }
        if self.renderer.config().opts.flag("state_auto_order") {
            self.number(&mut high);
        }
        Ok(high)
    }

    /// The environment and the SLS that one entry of `include` stands for.
    fn resolve(&self, include: &Value, includer: &Sls) -> Result<(String, Vec<String>), Problem> {
        let (view, own) = (self.renderer.view(), includer.file.environment.as_str());
        let (environment, written) = argument(include).unwrap_or((own, include));
        let written = written.as_str().ok_or_else(|| {
            Problem::new(format!("{includer} includes {}, not a name", written.kind()))
        })?;
        let rest = written.trim_start_matches('.');
        let package = includer.package();
        let pattern = match written.len() - rest.len() {
            0 => written.into(),
            dots if dots <= package.len() + 1 => {
                [&package[..package.len() + 1 - dots], &[rest]].concat().join(".")
            }
            _ => {
                return Err(Problem::new(format!(
                    "{includer} includes '{written}', which climbs above the root"
                )));
            }
        };
        let is_known = self.matches.contains_key(environment)
            || !sls::matching(view, environment, &pattern)?.is_empty();
        if !is_known {
            return Err(sls::missing(view, environment, &pattern));
        }
        // Salt expands a pattern in the includer's environment, even when another is named.
        Ok((environment.into(), sls::expand(view, own, &pattern)?))
    }

    fn number(&mut self, high: &mut High) {
        for (module, items) in high.states.values_mut().flat_map(|state| state.body.iter_mut()) {
            if let Value::List(items) = items
                && module.as_str().is_some_and(|module| !module.starts_with('_'))
                && !items.iter().rev().filter_map(argument).any(|(key, _)| key == "order")
            {
                items.push(map! { "order" => self.next_order }.into());
                self.next_order += 1;
            }
        }
    }
}

fn take_list(
    rendered: &mut RenderedSls,
    key: &str,
    sls: &Sls,
) -> Result<Option<Vec<Value>>, Problem> {
    match rendered.data.remove(key) {
        None => Ok(None),
        Some(Value::List(items)) => Ok(Some(items)),
        Some(other) => Err(Problem::new(format!(
            "'{key}' in {sls} must be a list, but it is {}",
            other.kind()
        ))
        .at([rendered.place_of(key)])),
    }
}

fn declarations(mut rendered: RenderedSls, sls: &Sls) -> Result<High, Problem> {
    let mut high =
        High { exclusions: take_list(&mut rendered, "exclude", sls)?, ..High::default() };
    let place = rendered.place_of("extend");
    match rendered.data.remove("extend") {
        None => {}
        Some(Value::Map(extensions)) => {
            for (id, written) in extensions {
                let place = rendered.place_of_path(&["extend".into(), id.to_string()]);
                high.extensions.push((id.clone(), Declaration::new(&id, written, sls, place)?));
            }
        }
        Some(other) => {
            return Err(Problem::new(format!(
                "'extend' in {sls} must be a map, but it is {}",
                other.kind()
            ))
            .at([place]));
        }
    }
    let mut aliases = aliases_by_id(&rendered.aliases);
    for (id, written) in std::mem::take(&mut rendered.data) {
        let declaration = Declaration::new(&id, written, sls, rendered.place_of(&text_of(&id)))?;
        if !is_internal(&id) {
            let aliases = aliases.remove(&id).map(|groups| Arc::new(groups.into()));
            high.states.insert(id, Declaration { aliases, ..declaration });
        }
    }
    Ok(high)
}

/// Splits each group of paths by the ID that they start with.
fn aliases_by_id(groups: &Value) -> HashMap<&Value, Vec<Value>> {
    let mut all = HashMap::<_, Vec<_>>::new();
    for group in groups.one_or_many() {
        let mut parts = HashMap::<_, Vec<_>>::new();
        for path in group.one_or_many() {
            parts.entry(path.one_or_many().first()).or_default().push(path.clone());
        }
        for (id, paths) in parts.into_iter().filter_map(|(id, paths)| Some((id?, paths))) {
            all.entry(id).or_default().push(Value::List(paths));
        }
    }
    all
}
