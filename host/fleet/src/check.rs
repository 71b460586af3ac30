//! Gathers a fleet's findings, so that each fault is there once.

use std::io;

use hostctl_analysis::check::{self, Checked, Finding, Rule, Used};
use hostctl_compiler::{Compile, Secrets, Site};
use hostctl_value::Value;
use indexmap::IndexMap;

use crate::{Fleet, Mask, MinionResult, PublicLines};

/// One fault of a site's trees, with the minions that meet it. Its secrets are masked.
pub struct Fault {
    pub rule: Rule,
    pub message: String,
    /// The function, the filter or the plugin that is at fault, if one is.
    pub name: Option<String>,
    pub help: Option<String>,
    pub place: Option<(String, u32)>,
    /// The whole report as a person reads it, with the source lines.
    pub report: String,
    /// The minions that meet the fault, as indexes of the inventory.
    pub minions: Vec<usize>,
}

/// The result of checking a fleet.
pub struct Faults {
    /// The faults, the gravest first, and then by place.
    pub all: Vec<Fault>,
    pub checked: usize,
}

impl Fault {
    /// `shown` hides the secrets in a text.
    fn of(Finding { rule, report, .. }: &Finding, shown: &dyn Fn(&str) -> String) -> Fault {
        Fault {
            rule: *rule,
            message: shown(report.message()),
            name: report.kind().name().map(shown),
            help: report.help().map(shown),
            place: report.place().map(|(file, line)| (file.into(), line)),
            report: shown(&report.to_string()),
            minions: vec![],
        }
    }
}

/// Checks one minion. If its findings could hold something that is derived from a secret, this also
/// gives the lines that a check with stand-ins has.
fn check_one(compile: &Compile, is_survey: bool) -> (Checked, Option<PublicLines>) {
    let checked = check::check(compile, is_survey);
    let public_lines = || {
        let other = check::check(&compile.with_secrets(Secrets::StandIns), is_survey);
        let (mut public, stand_ins) = (PublicLines::default(), Mask::new(&other.secrets));
        for Finding { report, .. } in &other.findings {
            let texts = [
                Some(report.message()),
                report.help(),
                report.kind().name(),
                Some(&report.to_string()),
            ]
            .map(Value::from);
            public.add_value(&texts.to_vec().into(), &stand_ins);
        }
        public
    };
    let public = (!checked.secrets.is_empty() && !checked.findings.is_empty()).then(public_lines);
    (checked, public)
}

impl Fleet {
    /// Checks the site for every minion. `advance` is called once for each.
    pub fn check(&self, site: &Site, advance: impl Fn()) -> io::Result<Faults> {
        let first = (0..self.inventory.len())
            .find(|index| matches!(self.compile(site, *index), MinionResult::Done(_)));
        // The minions that `--limit` leaves out may use any SLS, as may one that cannot be compiled.
        let mut used = self.limit.is_none().then(Used::new);
        let (mut faults, mut checked) = (IndexMap::new(), 0);
        let take = |index, result| {
            advance();
            checked += usize::from(!matches!(result, MinionResult::LeftOut));
            let mut hit = |identity, new: &dyn Fn() -> Fault, hits_minion: bool| {
                let minions = &mut faults.entry(identity).or_insert_with(new).minions;
                minions.extend((hits_minion && minions.last() != Some(&index)).then_some(index));
            };
            match result {
                MinionResult::Done((Checked { findings, used: own, secrets }, public)) => {
                    let shown = |text: &str| match &public {
                        Some(public) => Mask::new(&secrets).text(&PublicLines::text(public, text)),
                        None => text.into(),
                    };
                    match (&mut used, own) {
                        (Some(used), Some(own)) => used.extend(own),
                        _ => used = None,
                    }
                    for finding in findings {
                        hit(
                            finding.identity(),
                            &|| Fault::of(&finding, &shown),
                            finding.hits_minion,
                        );
                    }
                }
                MinionResult::Failed(cause) => {
                    used = None;
                    let (rule, message) = (Rule::RENDER, &cause);
                    let new = || Fault {
                        rule,
                        message: message.clone(),
                        name: None,
                        help: None,
                        place: None,
                        report: message.clone(),
                        minions: vec![],
                    };
                    hit((rule, None, cause.clone()), &new, true);
                }
                MinionResult::LeftOut => {}
            }
            Ok(())
        };
        self.each(site, |index, compile| check_one(compile, Some(index) == first), take)?;
        for finding in used.iter().flat_map(|used| check::unused(site, used)) {
            faults.insert(finding.identity(), Fault::of(&finding, &str::to_owned));
        }
        let mut all: Vec<_> = faults.into_values().collect();
        all.sort_by(|one, other| {
            (one.rule.severity, &one.place).cmp(&(other.rule.severity, &other.place))
        });
        Ok(Faults { all, checked })
    }
}
