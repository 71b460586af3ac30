//! Finds the SLS files that no minion and no top file leads to.

use hostctl_data::glob;
use hostctl_roots::{Kind, Root};
use hostctl_sandbox::{Location, Problem, Read};

use super::{Finding, Rule, Used};
use crate::{Report, Site};

/// What is run by hand or by the master is in no top file.
const RUN_OTHERWISE: [&str; 5] = ["_*", "orch*", "*/orch*", "reactor*", "*/reactor*"];

impl Site {
    pub fn unused(&self, used: &Used) -> Vec<Finding> {
        [self.unused_in(&self.roots.states, used), self.unused_in(&self.roots.pillar, used)]
            .concat()
    }

    fn unused_in<K: Kind>(&self, root: &Root<K>, used: &Used) -> Vec<Finding> {
        let (view, ignored) = (root.view(), self.config.list("check_unused_ignore"));
        let is_ignored = |path: &str| {
            ignored
                .iter()
                .map(String::as_str)
                .chain(RUN_OTHERWISE)
                .any(|pattern| glob::matches(pattern, path))
        };
        let location = |environment: &str, path: &str| {
            Some(view.read(environment, path).ok()??.location.clone())
        };
        let own =
            used.iter().filter(|(kind, _)| *kind == K::NAME).filter_map(
                |(_, read)| match &**read {
                    Read::File { environment, path } => {
                        Some((environment, location(environment, path)?))
                    }
                    _ => None,
                },
            );
        // One directory may serve several environments, and a branch that nobody is in is not dead.
        let (environments, locations): (
            std::collections::HashSet<_>,
            std::collections::HashSet<_>,
        ) = own.unzip();
        let mut findings = Vec::new();
        for environment in
            view.environments().filter(|name| environments.contains(&name.to_string()))
        {
            for path in view.paths(environment, "").unwrap_or_default() {
                let is_sls = path.ends_with(".sls") && !is_ignored(&path);
                if is_sls
                    && location(environment, &path).is_some_and(|file| !locations.contains(&file))
                {
                    let help = "delete it, or list it under `check_unused_ignore` in the config";
                    let problem = Problem::new("nothing uses this SLS").with_help(help.to_owned());
                    let report =
                        Report::new(problem.at([Location::file(environment, &path)]), root);
                    findings.push(Finding {
                        hits_minion: false,
                        ..Finding::new(Rule::UNUSED_SLS, report)
                    });
                }
            }
        }
        findings
    }
}
