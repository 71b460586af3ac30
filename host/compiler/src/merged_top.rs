//! Top files once they are merged, which a site keeps. With an entry for each minion, every compile
//! would otherwise go through the whole fleet.

use std::collections::{HashMap, HashSet, VecDeque};
use std::sync::Arc;

use hostctl_minion::matcher::listed_ids;
use hostctl_roots::Kind;
use hostctl_sandbox::Problem;
use hostctl_value::Value;
use indexmap::IndexMap;
use parking_lot::Mutex;

use crate::renderer::{RenderedSls, Renderer};
use crate::top::{Target, Top};
use crate::trace::Purpose;

/// How many merges a site keeps. Top files that read grains have one for each kind of minion.
const KEPT: usize = 32;

/// The targets of all of a root's top files.
pub struct MergedTop {
    pub sections: Vec<(String, Section)>,
    /// The environments and names under `ignore_missing`, in any target.
    pub optional: Arc<HashSet<(String, String)>>,
}

/// One environment's targets, in order.
pub struct Section {
    targets: IndexMap<Value, Target>,
    /// The positions of the targets that only list ids, by each id.
    by_id: HashMap<String, Vec<usize>>,
    others: Vec<usize>,
}

impl MergedTop {
    pub fn new(top: Top, optional: HashSet<(String, String)>) -> MergedTop {
        let sections = top.into_iter().map(|(name, targets)| (name, Section::new(targets)));
        MergedTop { sections: sections.collect(), optional: optional.into() }
    }
}

impl Section {
    fn new(targets: IndexMap<Value, Target>) -> Section {
        let (mut by_id, mut others) = (HashMap::<_, Vec<_>>::new(), Vec::new());
        for (position, (expression, target)) in targets.iter().enumerate() {
            match expression.as_str().and_then(|text| listed_ids(&target.kind(), text)) {
                Some(ids) => ids
                    .iter()
                    .for_each(|id| by_id.entry(id.to_string()).or_default().push(position)),
                None => others.push(position),
            }
        }
        Section { targets, by_id, others }
    }

    /// The targets that may select the minion, in order. A survey is given them all.
    pub fn candidates<K: Kind>(
        &self,
        renderer: &Renderer<K>,
    ) -> impl Iterator<Item = (&Value, &Target)> {
        let survey = Purpose::Check { is_survey: true };
        let mut positions: Vec<_> = match renderer.compile.note(|trace| trace.purpose == survey) {
            Some(true) => (0..self.targets.len()).collect(),
            _ => {
                let own = self.by_id.get(renderer.matcher().id).into_iter().flatten();
                self.others.iter().chain(own).copied().collect()
            }
        };
        positions.sort_unstable();
        positions.dedup();
        positions.into_iter().filter_map(|position| self.targets.get_index(position))
    }
}

/// The latest merges, each with the results of the files that it was made of.
#[derive(Default)]
pub struct MergedTops(Mutex<VecDeque<(Vec<RenderedSls>, Arc<MergedTop>)>>);

impl MergedTops {
    /// The kept merge of these very results, or else what `merge` gives.
    pub fn of(
        &self,
        files: Vec<RenderedSls>,
        merge: impl FnOnce() -> Result<MergedTop, Problem>,
    ) -> Result<Arc<MergedTop>, Problem> {
        if files.is_empty() || !files.iter().all(|file| file.is_kept) {
            return merge().map(Arc::new);
        }
        let is_same = |kept: &[RenderedSls]| {
            kept.len() == files.len() && kept.iter().zip(&files).all(|(a, b)| a.is_same_result(b))
        };
        if let Some((_, merged)) = self.0.lock().iter().find(|(kept, _)| is_same(kept)) {
            return Ok(merged.clone());
        }
        let merged = Arc::new(merge()?);
        let mut all = self.0.lock();
        all.push_front((files, merged.clone()));
        all.truncate(KEPT);
        Ok(merged)
    }
}
