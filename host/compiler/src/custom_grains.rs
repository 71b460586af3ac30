//! The grains of the state root's `_grains`, and of installed modules.

use std::sync::Arc;

use hostctl_sandbox::{Grains, Problem};
use hostctl_value::{Map, Value};

use crate::renderer::{Renderer, StateRenderer};
use crate::top::Matches;
use crate::{Compile, Machine, Report, states};

impl Compile<'_> {
    /// The minion's grains, with the custom ones. Where there is no machine, the minion has reported
    /// those itself.
    pub fn grains(&self) -> Result<Arc<Grains>, Report> {
        let own = &self.minion.grains;
        if matches!(self.machine, Machine::Absent) {
            return Ok(own.clone());
        }
        if self.custom_grains.borrow().is_none() {
            let renderer = Renderer {
                compile: self,
                root: &self.site.roots.states,
                minion: self.minion.clone(),
            };
            let found = match find(&renderer).map_err(|problem| {
                problem.during("the custom grains of _grains or of a module are not known")
            }) {
                // A file of grains may well have them already.
                Err(problem)
                    if problem.kind.is_refusal() && own.are_given() && !self.is_on_target =>
                {
                    self.warn(renderer.report(problem).with_note("only the given grains are used"));
                    Map::new()
                }
                found => found.map_err(|problem| renderer.report(problem))?,
            };
            self.custom_grains.replace(Some(found));
        }
        let custom = self.custom_grains.borrow().clone().filter(|custom| !custom.is_empty());
        Ok(custom.map_or_else(|| own.clone(), |custom| own.with_custom(custom).into()))
    }

    /// The same grains, but if the custom ones need a plugin or a grant that is missing, a warning
    /// says so and the others are given.
    pub fn known_grains(&self) -> Result<Arc<Grains>, Report> {
        match self.grains() {
            Err(report) if report.kind().is_refusal() => {
                self.warn(report.with_note("the custom grains are left out"));
                Ok(self.minion.grains.clone())
            }
            found => found,
        }
    }
}

fn find(renderer: &StateRenderer) -> Result<Map, Problem> {
    let (view, environment) = (renderer.view(), renderer.environment());
    let has_grains =
        |name: &&str| view.paths(name, "_grains/").is_ok_and(|paths| !paths.is_empty());
    let mut others: Vec<_> = view.environments().filter(has_grains).map(String::from).collect();
    if others.is_empty() && renderer.compile.site.sandbox().modules()?.is_empty() {
        return Ok(Map::new());
    }
    // As in Salt, another environment counts only if the top file gives the minion states in it.
    others.retain(|name| name != "base" && renderer.config().name("saltenv").is_none());
    if !others.is_empty() {
        let matches = renderer.compile.quietly(|| states::selected(renderer, &[], Matches::new()));
        others.retain(|name| matches.as_ref().is_ok_and(|matches| matches.contains_key(name)));
        others.sort();
    }
    let outcome = renderer.run_with(&others, |render| render.custom_grains(environment))?;
    Ok(Value::from(outcome.output).as_map().cloned().unwrap_or_default())
}
