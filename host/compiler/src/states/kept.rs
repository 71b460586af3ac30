//! Reuses one minion's lowstate for another, whose SLS differ at most in the values of plain arguments.
//!
//! Every SLS is still rendered for each minion, and compared in full. Only the work of joining them is
//! saved: includes, `extend`, requisites and the order.

use std::collections::{HashMap, VecDeque};
use std::sync::Arc;

use foldhash::fast::RandomState;
use hostctl_lowstate::field;
use hostctl_sandbox::Problem;
use hostctl_value::{Map, Value, cbor};
use indexmap::IndexMap;
use parking_lot::Mutex;

use super::budget::weight;
use super::chunks::Chunk;
use super::edits::{Edit, Editable};
use super::lowering::{self, Lowered};
use super::{high, watch};
use crate::renderer::{RenderedSls, StateRenderer};
use crate::sls::Sls;
use crate::top::{self, Matches};

/// How many lowstates a site keeps, and how many of those one minion's SLS are compared with.
const MAX_KEPT: usize = 256;
const MAX_TRIED: usize = 8;

/// How many other results of one SLS are remembered, so as not to compare them again.
const MAX_VARIANTS: usize = 4;

/// Roughly the bytes that one value of a kept lowstate takes, with the results that it came from.
const BYTES_OF_VALUE: usize = 512;

/// A site's latest lowstates, the newest first.
#[derive(Default)]
struct KeptLowstates(Mutex<VecDeque<Arc<Kept>>>);

struct Kept {
    /// What the top file gave, and the functions that the minion has turned off, as CBOR.
    request: Vec<u8>,
    /// Each SLS with its result, in the order in which they were rendered.
    results: Vec<KeptSls>,
    /// One chunk for each function that has a `watch`, and whether it reacts to that.
    watchers: Vec<(Map, bool)>,
    editable: Editable,
    chunks: Vec<Chunk>,
    by_id: HashMap<Value, Vec<usize>, RandomState>,
    weight: usize,
}

struct KeptSls {
    sls: Sls,
    result: RenderedSls,
    /// Other results that many minions have, each with the edits that lead to it, if any do.
    variants: Mutex<Vec<(RenderedSls, Option<Edits>)>>,
}

type Edits = Arc<[Edit]>;

type Results = Vec<Result<RenderedSls, Problem>>;

/// The chunks of the matched SLS, in run order.
pub fn lowstate(renderer: &StateRenderer, matches: &Matches) -> Result<Vec<Chunk>, Problem> {
    let compile = renderer.compile;
    // A check goes on after faults, and a server counts the memory of each compile.
    let is_plain =
        compile.note(|trace| trace.is_check()) != Some(true) && compile.supervisor.is_none();
    if !(compile.reuses && is_plain && std::ptr::eq(renderer.view(), compile.site.state_root())) {
        let high = high::render(renderer, matches)?;
        return lowering::in_order(
            lowering::lower(renderer, high, &[], watch::reacts(renderer))?.graph,
        );
    }
    let disabled = lowering::disabled_functions(renderer).to_vec();
    let request = cbor::encode(&Value::List(vec![top::shown(matches).into(), disabled.into()]));
    let (all, mut results) = (compile.site.data.get::<KeptLowstates>(), Results::new());
    if let Some(chunks) =
        all.like(&request).iter().find_map(|kept| kept.adapt(renderer, &mut results))
    {
        tracing::debug!("adapting a kept lowstate");
        return Ok(chunks);
    }
    let kept = Kept::new(renderer, matches, request, results)?;
    let chunks = kept.chunks.clone();
    all.keep(kept, renderer.config().limits.reuse / 4 / BYTES_OF_VALUE);
    Ok(chunks)
}

impl KeptLowstates {
    fn like(&self, request: &[u8]) -> Vec<Arc<Kept>> {
        self.0.lock().iter().filter(|kept| kept.request == request).cloned().collect()
    }

    fn keep(&self, new: Kept, max_weight: usize) {
        let (mut all, new) = (self.0.lock(), Arc::new(new));
        all.push_front(new.clone());
        let (mut alike, mut weight) = (0, 0);
        all.retain(|kept| {
            let is_alike = kept.request == new.request;
            alike += usize::from(is_alike);
            weight += kept.weight + kept.results.len();
            weight <= max_weight && (alike <= MAX_TRIED || !is_alike)
        });
        all.truncate(MAX_KEPT);
    }
}

impl KeptSls {
    fn edits_for(&self, new: &RenderedSls, editable: &Editable) -> Option<Edits> {
        if let Some((_, edits)) =
            self.variants.lock().iter().find(|(known, _)| known.is_same_result(new))
        {
            return edits.clone();
        }
        let edits = editable.compare(&self.result, new).map(Edits::from);
        let mut variants = self.variants.lock();
        if new.is_kept && variants.len() < MAX_VARIANTS {
            variants.push((new.clone(), edits.clone()));
        }
        edits
    }
}

impl Kept {
    /// Lowers in full. The first SLS have their `results` already: a render must not run twice.
    fn new(
        renderer: &StateRenderer,
        matches: &Matches,
        request: Vec<u8>,
        results: Results,
    ) -> Result<Kept, Problem> {
        let (mut early, mut results) = (results.into_iter(), Vec::new());
        let high = high::build(renderer, matches, &mut |sls| {
            let result = early.next().unwrap_or_else(|| renderer.render_sls(sls, Map::new()))?;
            results.push(KeptSls {
                sls: sls.clone(),
                result: result.clone(),
                variants: Mutex::default(),
            });
            Ok(result)
        })?;
        let (mut watchers, mut reacts) = (IndexMap::new(), watch::reacts(renderer));
        let Lowered { graph, weight, was_searched, .. } =
            lowering::lower(renderer, high, &[], |chunk| {
                let function = ["state", "fun", "__env__"].map(|key| field(chunk, key));
                watchers.entry(function).or_insert_with(|| (chunk.clone(), reacts(chunk))).1
            })?;
        let (chunks, mut by_id) = (lowering::in_order(graph)?, HashMap::<_, Vec<_>, _>::default());
        for (index, chunk) in chunks.iter().enumerate() {
            by_id
                .entry(chunk.data.get("__id__").cloned().unwrap_or_default())
                .or_default()
                .push(index);
        }
        let editable = Editable::of(results.iter().map(|kept| &kept.result), was_searched);
        let watchers = watchers.into_values().collect();
        Ok(Kept { request, results, watchers, editable, chunks, by_id, weight })
    }

    /// The minion's chunks, if its SLS are like these. They are rendered into `results` as far as they
    /// are alike, and one further. Up to there, any lowering would ask for the same SLS in the same order.
    fn adapt(&self, renderer: &StateRenderer, results: &mut Results) -> Option<Vec<Chunk>> {
        let mut edits = Vec::new();
        for (index, kept) in self.results.iter().enumerate() {
            if index == results.len() {
                results.push(renderer.render_sls(&kept.sls, Map::new()));
            }
            let new = results[index].as_ref().ok()?;
            if !kept.result.is_same_result(new) {
                edits.push(kept.edits_for(new, &self.editable)?);
            }
        }
        let edits = edits.iter().flat_map(|edits| edits.iter());
        let added: usize = edits.clone().map(|edit| weight(&edit.value)).sum();
        let added = added.saturating_mul(self.editable.widest);
        let mut reacts = watch::reacts(renderer);
        let fits = self.weight.saturating_add(added) <= renderer.config().limits.lowstate_values
            && self.watchers.iter().all(|(chunk, answer)| reacts(chunk) == *answer);
        fits.then(|| self.edited(edits))
    }

    fn edited<'a>(&self, edits: impl Iterator<Item = &'a Edit>) -> Vec<Chunk> {
        let mut chunks = self.chunks.clone();
        for Edit { id, module, argument, value } in edits {
            for index in self.by_id.get(id).into_iter().flatten() {
                let data = &mut chunks[*index].data;
                if data.text("state") == Some(module) {
                    data.insert(argument.clone(), value.clone());
                }
            }
        }
        chunks
    }
}
