//! Finds the minions that a target selects. Each has a key of its own for jobs, so the master must
//! know them before it sends one.

use std::sync::Arc;
use std::time::Instant;

use hostctl_data::glob;
use hostctl_minion::matcher::Matcher;
use hostctl_value::{Map, Value, map};

use crate::error::invalid;
use crate::minion::Minion;
use crate::requests::compile_for;
use crate::{Master, Result};

/// How many minions are matched in one turn. A target on pillar compiles that of each.
const MATCHED_AT_ONCE: usize = 100;

/// The minions that a target selects.
#[derive(Default)]
pub struct Selection {
    pub matched: Vec<Arc<Minion>>,
    /// Those whose grains are unknown or whose pillar fails, where the target needs them.
    pub undecided: Vec<String>,
}

pub fn ids_of(minions: &[Arc<Minion>]) -> Vec<String> {
    minions.iter().map(|minion| minion.id.clone()).collect()
}

impl Master {
    /// Selects from all accepted minions. `kind` is Salt's `tgt_type`.
    pub(crate) async fn select(&self, kind: &str, target: &Value) -> Result<Selection> {
        if kind != "list" {
            return self.select_from(self.accepted(), kind, target).await;
        }
        let mut ids: Vec<String> = match target {
            Value::List(ids) => ids.iter().map(Value::to_string).collect(),
            text => text.to_string().split(',').map(String::from).collect(),
        };
        ids.sort();
        ids.dedup();
        Ok(Selection {
            matched: ids.iter().filter_map(|id| self.known(id)).collect(),
            undecided: vec![],
        })
    }

    pub(crate) async fn select_from(
        &self,
        mut minions: Vec<Arc<Minion>>,
        kind: &str,
        target: &Value,
    ) -> Result<Selection> {
        if let ("glob", Some(pattern)) = (kind, target.as_str().filter(|text| text.len() < 256)) {
            minions.retain(|minion| glob::matches(pattern, &minion.id));
            return Ok(Selection { matched: minions, undecided: vec![] });
        }
        let (mut selection, asked) = (Selection::default(), Instant::now());
        let (query, mut rest) = (Arc::new((kind.to_owned(), target.clone())), &minions[..]);
        loop {
            let (some, query) = (rest[..rest.len().min(MATCHED_AT_ONCE)].to_vec(), query.clone());
            rest = &rest[some.len()..];
            let mine = self.mine.clone();
            let answers = self.in_turn(move |tenant, job| {
                let ((kind, target), site) = (&*query, tenant.site(&[None, None], asked)?);
                let blank = hostctl_minion::Minion {
                    opts: site.config().opts.clone().into(),
                    ..Default::default()
                };
                let checked = Matcher::new(&blank).matches(kind, target);
                checked.map_err(|cause| {
                    invalid(format!("cannot use the target '{target}': {cause}"))
                })?;
                let ask = |id: &str, grains, by_id| {
                    compile_for(&site, &mine, job, id, grains, Map::new())
                        .is_selected(kind, target, by_id)
                        .ok()?
                };
                let decide = |minion: Arc<Minion>| {
                    let answer = ask(&minion.id, map! {}, true)
                        .or_else(|| ask(&minion.id, minion.known_grains()?, false));
                    (minion, answer)
                };
                Ok(some.into_iter().map(decide).collect::<Vec<_>>())
            });
            for (minion, answer) in answers.await? {
                match answer {
                    Some(is_selected) => selection.matched.extend(is_selected.then_some(minion)),
                    None => selection.undecided.push(minion.id.clone()),
                }
            }
            if rest.is_empty() {
                return Ok(selection);
            }
        }
    }
}
