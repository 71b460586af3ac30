//! What state and pillar top files have in common: reading them, and testing their targets.

use std::collections::HashSet;

use hostctl_minion::matcher::{MatchError, Matcher, Sight};
use hostctl_roots::Kind;
use hostctl_sandbox::{Location, Problem};
use hostctl_value::{Map, Value};
use indexmap::IndexMap;

use crate::renderer::{RenderedSls, Renderer};
use crate::sls::{self, Sls};
use crate::trace::{Entry, Purpose};

/// What a top file lists under one target expression.
#[derive(Clone)]
pub struct Target {
    /// SLS names, and options such as `match: grain`.
    pub items: Vec<Value>,
    pub place: Location,
}

/// Each environment's targets, by expression.
pub type Top = IndexMap<String, IndexMap<Value, Target>>;

/// Each environment's SLS names, with the place that asked for each.
pub type Matches = IndexMap<String, Vec<(String, Option<Location>)>>;

/// Matches for SLS that were named directly, and not by a top file.
pub fn named(environment: &str, names: &[String]) -> Matches {
    Matches::from([(environment.into(), names.iter().map(|name| (name.clone(), None)).collect())])
}

/// Matches as they are printed: a list of SLS names for each environment.
pub fn shown(matches: &Matches) -> Map {
    matches
        .iter()
        .map(|(environment, names)| {
            (environment, names.iter().map(|(name, _)| name).collect::<Value>())
        })
        .collect()
}

/// The environments whose top files are read: `base` and then the root's others, unless the setting
/// `chooser` picks one.
pub fn environments<K: Kind>(
    renderer: &Renderer<K>,
    chooser: &str,
) -> Result<Vec<String>, Problem> {
    let view = renderer.view();
    match renderer.config().name(chooser) {
        Some(chosen) if !view.has_environment(chosen) => {
            let problem = Problem::new(format!(
                "{chooser} is '{chosen}', but the {} root has no such environment",
                K::NAME
            ));
            Err(problem.with_help(hostctl_data::suggestion(chosen, view.environments())))
        }
        Some(chosen) => Ok(vec![chosen.into()]),
        None => Ok(["base"]
            .into_iter()
            .chain(view.environments().filter(|name| *name != "base"))
            .map(String::from)
            .collect()),
    }
}

/// An environment's top file, if it has one, and then each that it includes.
pub(crate) fn read<K: Kind>(
    renderer: &Renderer<K>,
    environment: &str,
) -> Result<Vec<RenderedSls>, Problem> {
    let path = renderer.config().name("state_top").unwrap_or("top.sls");
    let mut waiting: Vec<Sls> =
        Sls::at(renderer.view(), environment, path.trim_start_matches("salt://"))?
            .into_iter()
            .collect();
    let mut seen = HashSet::new();
    let mut tops = Vec::new();
    while let Some(file) = waiting.get(tops.len()) {
        let mut rendered = renderer.render_sls(file, Map::new())?;
        for pattern in rendered.data.remove("include").unwrap_or_default().one_or_many() {
            for name in sls::expand(renderer.view(), environment, &pattern.to_string())? {
                let found =
                    Sls::find(renderer.view(), environment, &name)?.filter(|_| seen.insert(name));
                waiting.extend(found.map(|mut included| {
                    included.name.clear();
                    included
                }));
            }
        }
        tops.push(rendered);
    }
    Ok(tops)
}

/// The targets of one top file.
pub(crate) fn sections(rendered: &RenderedSls) -> Result<Top, Problem> {
    let section = |(environment, targets): (&Value, &Value)| {
        let place = rendered.place_of(&environment.to_string());
        let Value::Map(targets) = targets else {
            let message = format!(
                "in a top file, '{environment}' must map targets to lists of SLS, but it is {}",
                targets.kind()
            );
            return Err(Problem::new(message).at([place]));
        };
        let target = |(expression, items): (&Value, &Value)| match items {
            Value::List(_) | Value::Str(_) => Ok((
                expression.clone(),
                Target {
                    items: items.one_or_many().into(),
                    place: rendered
                        .place_of_path(&[environment.to_string(), expression.to_string()]),
                },
            )),
            _ => Err(Problem::new(format!(
                "the target '{expression}' must list SLS, but it is {}",
                items.kind()
            ))
            .at([place.clone()])),
        };
        Ok((environment.to_string(), targets.iter().map(target).collect::<Result<_, _>>()?))
    };
    rendered.data.iter().map(section).collect()
}

impl Target {
    pub fn option(&self, name: &str) -> Option<&Value> {
        self.items.iter().rev().find_map(|item| item.get(name))
    }

    /// The name of the matcher for the target's expression.
    pub fn kind(&self) -> String {
        self.option("match").map_or("compound".into(), Value::to_string)
    }

    pub fn names(&self) -> impl Iterator<Item = &str> {
        self.items.iter().filter_map(Value::as_str)
    }

    /// Whether the target's expression matches the minion. A traced compile notes the entry too.
    pub fn selects<K: Kind>(
        &self,
        environment: &str,
        expression: &Value,
        renderer: &Renderer<K>,
    ) -> Result<bool, Problem> {
        let kind = self.kind();
        let is_match = self.matches(&kind, expression, renderer)?;
        if let Some((purpose, trusted)) =
            renderer.compile.note(|trace| (trace.purpose.clone(), trace.trusted.clone()))
            && (is_match || purpose == Purpose::Check { is_survey: true })
        {
            let wary = Matcher::with_sight(&renderer.minion, Sight::Unforgeable(&trusted));
            let entry = Entry {
                is_pillar: K::SECRET,
                environment: environment.into(),
                expression: expression.to_string(),
                names: self.names().map(String::from).collect(),
                place: self.place.clone(),
                shown_place: if let Purpose::Explain(_) = purpose {
                    renderer.shown(&self.place)
                } else {
                    String::new()
                },
                is_match,
                is_forgeable: matches!(wary.matches(&kind, expression), Err(MatchError::Unseen)),
            };
            renderer.compile.note(|trace| trace.entries.push(entry));
        }
        Ok(is_match)
    }

    fn matches<K: Kind>(
        &self,
        kind: &str,
        expression: &Value,
        renderer: &Renderer<K>,
    ) -> Result<bool, Problem> {
        let problem = |message: String| Problem::new(message).at([self.place.clone()]);
        let outcome = match expression {
            Value::Str(_) => renderer.matcher().matches(kind, expression),
            _ => {
                Err(MatchError::Malformed(format!("it is {}, and needs quotes", expression.kind())))
            }
        };
        outcome.or_else(|error| match error {
            MatchError::Malformed(cause) => {
                renderer
                    .warn(problem(format!("the target '{expression}' matches no minion: {cause}")));
                Ok(false)
            }
            cause => Err(problem(format!("cannot use the target '{expression}': {cause}"))),
        })
    }
}
