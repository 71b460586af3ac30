//! Answers one compile's questions to the mine.

use std::sync::Arc;

use hostctl_config::Grant;
use hostctl_data::merge::{Strategy, merge};
use hostctl_minion::matcher::Matcher;
use hostctl_modules::{MineEntry, MineQuery, answer_from_grains};
use hostctl_sandbox::{Answer, Minion, Problem, ProblemKind};
use hostctl_value::{Map, Value, map};
use indexmap::IndexSet;

use super::cache::{Found, MineCache, Published};
use super::population::{Mine, Population};
use crate::functions::MineAccess;
use crate::renderer::Renderer;
use crate::{Compile, Machine, Report, Secrets, Site};

/// The mine, as one compile sees it.
pub struct MineView {
    cache: Arc<MineCache>,
    mine: Mine,
    own: Minion,
    machine: Machine,
    is_on_target: bool,
    reuses: bool,
    secrets: Secrets,
}

impl MineView {
    pub(crate) fn of(compile: &Compile) -> MineView {
        MineView {
            cache: compile.site.mine.clone(),
            mine: compile.mine.clone(),
            own: compile.minion.clone(),
            machine: compile.machine.clone(),
            is_on_target: compile.is_on_target,
            reuses: compile.reuses,
            secrets: compile.secrets,
        }
    }
}

impl MineAccess for MineView {
    fn update(&self) {
        // Only a run can have changed what the functions give.
        if self.is_on_target {
            self.cache.found.lock().clear();
        }
    }

    fn set(&self, minion: &Minion, name: Option<String>, definition: Value) {
        // One minion's render must not change another's, unless it is part of a run.
        if self.is_on_target {
            self.cache.sent.lock().push((Matcher::new(minion).id.into(), name, definition));
            self.update();
        }
    }

    fn get(&self, query: &MineQuery, asker: Option<&Minion>) -> Result<Answer, Problem> {
        let (population, has_own) = match &self.mine {
            Mine::Of { population, has_own } => (&**population, *has_own),
            Mine::Empty => return Ok(Answer { value: Map::new().into(), ..Answer::default() }),
            Mine::Stored(ask) => {
                let value = ask(query).map_err(Problem::new)?;
                return Ok(Answer { value, is_volatile: true, ..Answer::default() });
            }
            Mine::Unknown => {
                let message = "the mine is not supported here; a server has it only with --salt-minions, for those minions";
                return Err(Problem::new(message).of_kind(ProblemKind::Unsupported));
            }
        };
        let ids = self.cache.ids.get_or_init(|| population.ids().map(IndexSet::from_iter));
        let (own_id, ids) = (Matcher::new(&self.own).id, ids.as_ref().map_err(Problem::new)?);
        self.check_access(population.is_remote() && !ids.is_empty())?;
        let mut all =
            vec![self.find(query, None, |site| self.ask_each(site, query, population, ids))?];
        if has_own && !ids.contains(own_id) {
            all.push(self.find(query, Some(own_id), |site| self.ask_own(site, query))?);
        }
        let asker = asker.filter(|_| has_own);
        let is_readable = |published: &&Published| match (&published.entry.readers, asker) {
            _ if query.excludes_asker && published.id == own_id => false,
            (None, _) => true,
            (Some((kind, target)), Some(asker)) => {
                Matcher::new(asker).matches(kind, target).unwrap_or(false)
            }
            (Some(_), None) => false,
        };
        let mut readable: Vec<_> =
            all.iter().flat_map(|found| &found.1).filter(is_readable).collect();
        readable.sort_by_cached_key(|published| published.id.to_lowercase());
        let by_id = |name: &String| -> Map {
            let named = readable.iter().filter(|published| published.name == *name);
            named.map(|published| (&published.id, published.value.clone())).collect()
        };
        let value = if query.is_by_function {
            let parts = query.functions.iter().map(|name| (name, by_id(name)));
            parts.filter(|(_, part)| !part.is_empty()).collect()
        } else {
            by_id(&query.functions[0])
        };
        if let Some(mut stored) = population.stored(query).map_err(Problem::new)? {
            merge(&mut stored, value, Strategy::Recurse);
            return Ok(Answer { value: stored.into(), is_volatile: true, ..Answer::default() });
        }
        let warning = if ids.iter().all(|id| id == own_id) {
            Some("the mine knows no other minion; give hostctl a roster or an inventory".into())
        } else if all.iter().any(|found| found.0 > 0) && all.iter().all(|found| found.1.is_empty())
        {
            let names = query.functions.join("' or '");
            Some(format!("no minion that mine.get selects has '{names}' in its mine_functions"))
        } else {
            None
        };
        Ok(Answer { value: value.into(), warning, ..Answer::default() })
    }
}

impl MineView {
    fn check_access(&self, is_remote: bool) -> Result<(), Problem> {
        let config = self.cache.setup.config();
        if config.opts.contains("mine_get") {
            let problem = Problem::new("the setting 'mine_get' is not supported");
            let help = "restrict each of the mine_functions with allow_tgt".to_owned();
            return Err(problem.of_kind(ProblemKind::Unsupported).with_help(help));
        }
        if is_remote && !self.is_on_target && !config.allowed.contains(&Grant::Probes) {
            let problem = Problem::new("the mine is refused: it would ask the roster's hosts");
            let help = "if you trust this tree, pass `--allow probes`, or give `--inventory`";
            return Err(problem
                .of_kind(ProblemKind::Refused("mine.get".into()))
                .with_help(help.to_owned()));
        }
        Ok(())
    }

    /// Does `work` once for each query: that of the `own` minion, or else of the population.
    fn find(
        &self,
        query: &MineQuery,
        own: Option<&str>,
        work: impl FnOnce(&Site) -> Found + Send,
    ) -> Found {
        let MineQuery { target, kind, functions, .. } = query;
        let key = format!("{:?}", (target, kind, functions, own, self.is_on_target, self.secrets));
        let cell = self.cache.found.lock().entry(key).or_default().clone();
        let ask = || {
            Site::on_own_thread(self.cache.setup.config(), || work(self.cache.twin()?))
                .map_err(Problem::new)?
        };
        cell.get_or_init(ask).clone()
    }

    fn ask_own(&self, site: &Site, query: &MineQuery) -> Found {
        let mut compile = site.compile_for("", Default::default(), Map::new());
        (compile.minion, compile.machine) = (self.own.clone(), self.machine.clone());
        let published = self.publish(compile, query)?;
        Ok((usize::from(published.is_some()), published.unwrap_or_default()).into())
    }

    fn ask_each(
        &self,
        site: &Site,
        query: &MineQuery,
        population: &dyn Population,
        ids: &IndexSet<String>,
    ) -> Found {
        let (mut selected, mut all) = (0, Vec::new());
        for id in ids {
            let bare = site.compile_for(id, map! { "id" => id }.into(), Map::new());
            if is_selected(&bare, query, true)? == Some(false) {
                continue;
            }
            let mut published = Ok(None);
            let visited = population.visit(site, id, &mut |compile| {
                published = self.publish(compile, query);
            });
            visited.map_err(|cause| Problem::new(format!("the mine needs '{id}': {cause}")))?;
            if let Some(published) = published? {
                selected += 1;
                all.extend(published);
            }
        }
        Ok((selected, all).into())
    }

    /// What a minion publishes, or `None` if the query does not select it.
    fn publish(
        &self,
        mut compile: Compile,
        query: &MineQuery,
    ) -> Result<Option<Vec<Published>>, Problem> {
        // Pillar may both define the functions and read the mine, so here it finds the mine empty.
        (compile.mine, compile.is_on_target) = (Mine::Empty, self.is_on_target);
        (compile.reuses, compile.secrets) = (self.reuses, self.secrets);
        if is_selected(&compile, query, false)? != Some(true) {
            return Ok(None);
        }
        let id = compile.id();
        let minion = compile.with_pillar().map_err(|report| withheld(id, &report))?;
        let of_master = minion.pillar.get("master").and_then(|all| all.get("mine_functions"));
        let places =
            [minion.opts.get("mine_functions"), of_master, minion.pillar.get("mine_functions")];
        let mut all = Vec::new();
        for name in &query.functions {
            let is_for_it = |(sender, sent, _): &&(String, Option<String>, Value)| {
                sender == id && sent.as_ref().is_none_or(|sent| sent == name)
            };
            let sent = self
                .cache
                .sent
                .lock()
                .iter()
                .rfind(is_for_it)
                .map(|(.., definition)| definition.clone());
            let definition = match &sent {
                Some(sent) => Some(sent).filter(|sent| !sent.is_null()),
                None => places.iter().find_map(|all| (*all)?.get(name)),
            };
            let Some(definition) = definition else { continue };
            let entry = MineEntry::read(name, definition);
            let value = evaluate(&compile, &minion, &entry).map_err(|problem| Problem {
                trace: vec![],
                ..problem.during(format_args!("the mine function '{name}' of '{id}' failed"))
            })?;
            all.push(Published { id: id.into(), name: name.clone(), entry, value });
        }
        Ok(Some(all))
    }
}

fn is_selected(compile: &Compile, query: &MineQuery, by_id: bool) -> Result<Option<bool>, Problem> {
    // With patterns, one minion could guess another's pillar, a letter at a time.
    let kind = match &*query.kind {
        "pillar" => "pillar_exact",
        "compound" => "compound_pillar_exact",
        other => other,
    };
    compile.is_selected(kind, &query.target, by_id).map_err(|report| {
        // The fault is the target's, unless the pillar that it needed has failed.
        match (!by_id).then(|| compile.with_pillar()) {
            Some(Err(of_pillar)) => withheld(compile.id(), &of_pillar),
            _ => Problem::new(report.message()),
        }
    })
}

/// The fault of another minion's pillar, without its words, which may quote a secret.
fn withheld(id: &str, report: &Report) -> Problem {
    let place = report.place().map(|(file, line)| format!(" at {file}:{line}")).unwrap_or_default();
    Problem::new(format!("the mine needs the pillar of '{id}', which fails{place}"))
        .with_help(format!("`hostctl render --root pillar --id {id}` shows why"))
}

fn evaluate(compile: &Compile, minion: &Minion, entry: &MineEntry) -> Result<Value, Problem> {
    if matches!(compile.machine, Machine::Absent)
        && let Some(value) = answer_from_grains(&entry.call, minion.grains.all())
    {
        return Ok(value);
    }
    let renderer = Renderer { compile, root: &compile.site.roots.states, minion: minion.clone() };
    let outcome = renderer.run(|render| render.call(renderer.environment(), entry.call.clone()))?;
    Ok(hostctl_lowstate::Returned::from_answer(outcome.output.into()).value)
}
