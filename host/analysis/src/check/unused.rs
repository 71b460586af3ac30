//! Finds the SLS files that no minion and no top file leads to.

use std::collections::HashSet;
use std::sync::Arc;

use hostctl_compiler::{Report, Site};
use hostctl_data::glob;
use hostctl_roots::{Kind, Root};
use hostctl_sandbox::{Location, Problem, Read};

use super::rules::{Finding, Rule};

/// Globs for the SLS that are run by hand or by the master, and so are in no top file.
const RUN_OTHERWISE: [&str; 5] = ["_*", "orch*", "*/orch*", "reactor*", "*/reactor*"];

/// The files that were read, each with the kind of its root.
pub type Used = HashSet<(&'static str, Arc<Read>)>;

/// A finding for each SLS of the site that is not among the files that were read.
pub fn unused(site: &Site, used: &Used) -> Vec<Finding> {
    [unused_in(site, &site.roots().states, used), unused_in(site, &site.roots().pillar, used)]
        .concat()
}

fn unused_in<K: Kind>(site: &Site, root: &Root<K>, used: &Used) -> Vec<Finding> {
    let (view, ignored) = (root.view(), site.config().list("check_unused_ignore"));
    let is_ignored = |path: &str| {
        ignored
            .iter()
            .map(String::as_str)
            .chain(RUN_OTHERWISE)
            .any(|pattern| glob::matches(pattern, path))
    };
    let location =
        |environment: &str, path: &str| Some(view.read(environment, path).ok()??.location.clone());
    let own =
        used.iter().filter(|(kind, _)| *kind == K::NAME).filter_map(|(_, read)| match &**read {
            Read::File { environment, path } => Some((environment, location(environment, path)?)),
            _ => None,
        });
    // One directory may serve several environments, and a branch that nobody is in is not dead.
    let (environments, locations): (HashSet<_>, HashSet<_>) = own.unzip();
    let mut findings = Vec::new();
    for environment in view.environments().filter(|name| environments.contains(&name.to_string())) {
        for path in view.paths(environment, "").unwrap_or_default() {
            let is_sls = path.ends_with(".sls") && !is_ignored(&path);
            if is_sls && location(environment, &path).is_some_and(|file| !locations.contains(&file))
            {
                let help = "delete it, or list it under `check_unused_ignore` in the config";
                let problem = Problem::new("nothing uses this SLS").with_help(help.to_owned());
                let report = Report::new(problem.at([Location::file(environment, &path)]), root);
                findings
                    .push(Finding { hits_minion: false, ..Finding::new(Rule::UNUSED_SLS, report) });
            }
        }
    }
    findings
}
