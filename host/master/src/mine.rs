//! The mine, in which a tenant's minions leave data for each other.

use std::collections::HashMap;
use std::sync::{Arc, Weak};

use hostctl_compiler::{Mine, MineQuery};
use hostctl_minion::matcher::{MatchError, Matcher, Sight};
use hostctl_value::{Map, Value};
use hostctl_wire::msgpack::text_in;

use crate::error::invalid;
use crate::minion::Minion;
use crate::targets::ids_of;
use crate::{Master, Result};

const MAX_FUNCTIONS: usize = 1000;
/// The key with which a minion marks a value that comes with its readers.
const MARK: &str = "__saltmine_acl__";

fn check_name(function: &str) -> Result<()> {
    let is_sound = (1..=255).contains(&function.len()) && !function.contains(char::is_control);
    is_sound
        .then_some(())
        .ok_or_else(|| invalid("a name in the mine has 1 to 255 bytes, and no control character"))
}

/// With patterns, a minion could guess another's pillar, a letter at a time.
pub fn without_pillar_patterns(kind: &str) -> &str {
    match kind {
        "pillar" | "pillar_pcre" => "pillar_exact",
        "compound" => "compound_pillar_exact",
        other => other,
    }
}

impl Master {
    pub(crate) async fn update_mine(&self, id: &str, data: &Map, clears: bool) -> Result<()> {
        let names: Vec<_> = data.keys().map(Value::to_string).collect();
        names.iter().try_for_each(|name| check_name(name))?;
        let mut others = self.records().mine_functions(&self.name, id).await?;
        others.retain(|name| !data.contains(name));
        if names.len() + if clears { 0 } else { others.len() } > MAX_FUNCTIONS {
            return Err(invalid(format!("a minion's mine may have {MAX_FUNCTIONS} functions")));
        }
        for (name, value) in names.iter().zip(data.values()) {
            self.records().keep_mine(&self.name, id, name, value).await?;
        }
        for name in others.iter().filter(|_| clears) {
            self.delete_from_mine(id, name).await?;
        }
        Ok(())
    }

    pub(crate) async fn delete_from_mine(&self, id: &str, function: &str) -> Result<()> {
        check_name(function)?;
        Ok(self.records().clear_mine(&self.name, id, Some(function)).await?)
    }

    /// The values of one function, by id. `asker` is `None` for an operator, who may read all.
    pub(crate) async fn mine_values(
        &self,
        asker: Option<&Arc<Minion>>,
        ids: &[String],
        function: &str,
    ) -> Result<Map> {
        check_name(function)?;
        let (mut values, mut verdicts) = (Map::new(), HashMap::new());
        for (id, packed) in self.records().mine(&self.name, function).await? {
            if ids.binary_search(&id).is_err() {
                continue;
            }
            let entry = packed.value()?;
            if entry.get(MARK).is_none() {
                values.insert(id, entry);
                continue;
            }
            if let Some((asker, readers)) = asker.zip(entry.get("allow_tgt")) {
                let kind =
                    without_pillar_patterns(text_in(&entry, "allow_tgt_type").unwrap_or("glob"));
                let rule = (kind.to_owned(), readers.to_string());
                if !verdicts.contains_key(&rule) {
                    let selection = self.select_from(vec![asker.clone()], kind, readers).await;
                    verdicts.insert(
                        rule.clone(),
                        selection.is_ok_and(|found| !found.matched.is_empty()),
                    );
                }
                if !verdicts[&rule] {
                    continue;
                }
            }
            values.insert(id, entry.get("__data__").cloned());
        }
        Ok(values)
    }

    /// What `mine.get` gives. With several functions, it has a map for each.
    pub(crate) async fn mine_get(
        &self,
        asker: Option<&Arc<Minion>>,
        kind: &str,
        target: &Value,
        functions: &Value,
    ) -> Result<Map> {
        let ids = ids_of(&self.select(kind, target).await?.matched);
        let names: Vec<String> = match functions {
            Value::List(names) => names.iter().map(Value::to_string).collect(),
            text => text.to_string().split(',').map(String::from).collect(),
        };
        if names.len() > MAX_FUNCTIONS {
            return Err(invalid(format!("it asks for more than {MAX_FUNCTIONS} functions")));
        }
        if functions.is_scalar() && names.iter().all(|name| *name == names[0]) {
            return self.mine_values(asker, &ids, &names[0]).await;
        }
        let mut all = Map::new();
        for name in names {
            let values = self.mine_values(asker, &ids, &name).await?;
            all.extend((!values.is_empty()).then_some((name, values)));
        }
        Ok(all)
    }

    /// The mine, for a template that is rendered in a turn. It may not wait for another turn, so its
    /// targets are matched by ids and grains alone.
    pub(crate) fn mine_for_templates(master: Weak<Master>) -> Mine {
        let runtime = tokio::runtime::Handle::current();
        Mine::Stored(Arc::new(move |query: &MineQuery| {
            let master = master.upgrade().ok_or("the server is stopping")?;
            let (ids, mut all) = (master.select_by_grains(&query.kind, &query.target)?, Map::new());
            for name in &query.functions {
                let values = runtime.block_on(master.mine_values(None, &ids, name));
                all.insert(name, values.map_err(|cause| cause.to_string())?);
            }
            if !query.is_by_function {
                return Ok(all.remove(&query.functions[0]).unwrap_or_default());
            }
            all.retain(|_, values| values.is_truthy());
            Ok(all.into())
        }))
    }

    fn select_by_grains(
        &self,
        kind: &str,
        target: &Value,
    ) -> std::result::Result<Vec<String>, String> {
        let (tenant, mut ids) = (self.tenant(), Vec::new());
        let config = tenant.setup().config();
        let shared = Map::from_iter(
            config.opts.get("nodegroups").map(|groups| ("nodegroups", groups.clone())),
        );
        // A trusted fact would go over the grain of its name.
        let sights = if config.sources().any(|source| source.trust.is_some()) { 1 } else { 2 };
        for minion in self.accepted() {
            let decide = |sight| {
                let mut opts = shared.clone();
                opts.insert("id", &minion.id);
                let grains =
                    matches!(sight, Sight::Grains).then(|| minion.known_grains()).flatten();
                let grains = Arc::new(grains.unwrap_or_default().into());
                let data =
                    hostctl_minion::Minion { opts: opts.into(), grains, ..Default::default() };
                Some(Matcher::with_sight(&data, sight).matches(kind, target))
                    .filter(|answer| !matches!(answer, Err(MatchError::Unseen)))
            };
            let answer = [Sight::Id, Sight::Grains].into_iter().take(sights).find_map(decide);
            let answer = answer.ok_or(
                "on a master, a template's target of the mine cannot use pillar or trusted facts",
            )?;
            if answer.map_err(|cause| format!("cannot use the target: {cause}"))? {
                ids.push(minion.id.clone());
            }
        }
        ids.sort();
        Ok(ids)
    }

    pub(crate) async fn mine_for(&self, asker: &Arc<Minion>, load: &Value) -> Result<Value> {
        let kind = text_in(load, "tgt_type")
            .or(text_in(load, "expr_form"))
            .unwrap_or("glob")
            .to_lowercase();
        let [target, functions] =
            ["tgt", "fun"].map(|name| load.get(name).cloned().unwrap_or_default());
        let mut values =
            self.mine_get(Some(asker), without_pillar_patterns(&kind), &target, &functions).await?;
        // A minion takes this key of any reply for a job's serial.
        values.remove("serial");
        Ok(values.into())
    }
}
