//! Gathers a fleet's findings, so that each fault is there once.

use std::io;

use hostctl_compiler::Site;
use hostctl_compiler::check::{Checked, Finding, Rule, Used};
use indexmap::IndexMap;

use crate::{Fleet, Mask, Turn};

pub struct Fault {
    pub rule: Rule,
    pub message: String,
    pub help: Option<String>,
    pub place: Option<(String, u32)>,
    /// All of the above, with the source lines.
    pub report: String,
    /// As indexes of the inventory.
    pub minions: Vec<usize>,
}

pub struct Faults {
    /// The gravest first, and then by place.
    pub all: Vec<Fault>,
    pub checked: usize,
}

impl Fault {
    fn of(Finding { rule, report, .. }: &Finding, mask: &Mask) -> Fault {
        Fault {
            rule: *rule,
            message: mask.text(report.message()),
            help: report.help().map(|help| mask.text(help)),
            place: report.place().map(|(file, line)| (file.into(), line)),
            report: mask.text(&report.to_string()),
            minions: vec![],
        }
    }
}

impl Fleet {
    pub fn check(&self, site: &Site, advance: impl Fn()) -> io::Result<Faults> {
        let first = (0..self.inventory.len())
            .find(|index| matches!(self.compile(site, *index), Turn::Done(_)));
        let (mut faults, mut used, mut checked) = (IndexMap::new(), Used::new(), 0);
        let take = |index, turn| {
            advance();
            checked += usize::from(!matches!(turn, Turn::LeftOut));
            let mut hit = |identity, new: &dyn Fn() -> Fault, hits_minion: bool| {
                let minions = &mut faults.entry(identity).or_insert_with(new).minions;
                minions.extend((hits_minion && minions.last() != Some(&index)).then_some(index));
            };
            match turn {
                Turn::Done(Checked { findings, used: own, secrets }) => {
                    used.extend(own);
                    for finding in findings {
                        hit(
                            finding.identity(),
                            &|| Fault::of(&finding, &Mask::new(&secrets)),
                            finding.hits_minion,
                        );
                    }
                }
                Turn::Failed(cause) => {
                    let (rule, message) = (Rule::RENDER, &cause);
                    let new = || Fault {
                        rule,
                        message: message.clone(),
                        help: None,
                        place: None,
                        report: message.clone(),
                        minions: vec![],
                    };
                    hit((rule, None, cause.clone()), &new, true);
                }
                Turn::LeftOut => {}
            }
            Ok(())
        };
        self.each(site, |index, compile| compile.check(Some(index) == first), take)?;
        // Those that are left out may use anything.
        for finding in if self.limit.is_none() { site.unused(&used) } else { vec![] } {
            faults.insert(finding.identity(), Fault::of(&finding, &Mask::default()));
        }
        let mut all: Vec<_> = faults.into_values().collect();
        all.sort_by(|one, other| {
            (one.rule.severity, &one.place).cmp(&(other.rule.severity, &other.place))
        });
        Ok(Faults { all, checked })
    }
}
