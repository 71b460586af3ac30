//! What a minion needs before it renders its states: its pillar, its tops and the master's settings.

use std::sync::Arc;
use std::time::Instant;

use hostctl_compiler::{Compile, Machine, Mine, Site};
use hostctl_records::Packed;
use hostctl_tenants::{Job, Tenant, without_roots};
use hostctl_value::{Map, Value, map};
use hostctl_wire::msgpack::text_in;
use hostctl_wire::seal_pillar;
use serde_json::json;

use super::Request;
use crate::error::{invalid, of_tree};
use crate::minion::Minion;
use crate::{Master, Result};

/// Grains are kept in memory, for targets.
const MAX_GRAINS_MB: usize = 1;

/// A minion's compile on a server, where no template reaches the machine.
pub fn compile_for<'a>(
    site: &'a Site,
    mine: &Mine,
    job: &Arc<Job>,
    id: &str,
    mut grains: Map,
    overrides: Map,
) -> Compile<'a> {
    grains.insert("id", id);
    let mut compile = site.compile_for(id, grains.into(), overrides).reusing(true);
    (compile.machine, compile.mine) = (Machine::Absent, mine.clone());
    compile.supervisor = Some(job.clone());
    compile
}

fn map_in(load: &Value, field: &str) -> Map {
    load.get(field).and_then(Value::as_map).cloned().unwrap_or_default()
}

impl Master {
    /// The pillar that a request asks for, or what its minion is told in its place.
    fn compile_pillar(
        &self,
        tenant: &Tenant,
        job: &Arc<Job>,
        request: &Request,
        asked: Instant,
    ) -> std::result::Result<Map, String> {
        let (Request { minion, load, .. }, config) = (request, tenant.setup().config());
        if load.get("ext").is_some_and(Value::is_truthy) {
            return Err("a minion may not name an external pillar".into());
        }
        let keys = ["saltenv", "pillarenv"];
        let chosen =
            keys.map(|key| load.get(key).filter(|name| name.is_truthy()).map(Value::to_string));
        for (key, chosen) in keys.iter().zip(&chosen) {
            if config.name(key).zip(chosen.as_ref()).is_some_and(|(fixed, chosen)| fixed != chosen)
            {
                return Err(format!(
                    "the master's config sets {key}, and a minion cannot choose another"
                ));
            }
        }
        // The cause may quote pillar or the config.
        let failed = |cause: &dyn std::fmt::Display, place: String| {
            self.warn(format_args!("the pillar of '{}' does not compile: {cause}", minion.id));
            format!("the pillar does not compile{place}; the master's log says why")
        };
        let site = tenant.site(&chosen, asked).map_err(|cause| failed(&cause, String::new()))?;
        let compile = compile_for(
            &site,
            &self.mine,
            job,
            &minion.id,
            map_in(load, "grains"),
            map_in(load, "pillar_override"),
        );
        compile.pillar(&[]).map_err(|report| {
            let place = report
                .place()
                .map(|(file, line)| format!(" at {}:{line}", without_roots(file, config)));
            failed(&report, place.unwrap_or_default())
        })
    }

    pub(super) async fn pillar(self: &Arc<Self>, request: Request) -> Result<Value> {
        let (minion, master, asked) = (request.minion.clone(), self.clone(), Instant::now());
        self.audit(json!({"action": "pillar", "minion": minion.id}))?;
        let grains =
            request.load.get("grains").filter(|grains| grains.as_map().is_some()).map(Packed::new);
        let limit = MAX_GRAINS_MB << 20;
        if grains.as_ref().is_some_and(|grains| grains.size() > limit) {
            return Err(invalid(format!("its grains have more than {MAX_GRAINS_MB} MiB")));
        }
        if grains.is_some() && *minion.grains.lock() != grains {
            self.records().keep_grains(&self.name, &minion.id, grains.as_ref()).await?;
            *minion.grains.lock() = grains;
            self.announce_minion(&minion.id).await;
        }
        self.in_turn(move |tenant, job| {
            // A minion runs no state on a pillar that has `_errors`.
            let compiled = master.compile_pillar(tenant, job, &request, asked);
            let pillar = compiled.unwrap_or_else(|why| map! { "_errors" => vec![why] });
            let nonce = text_in(&request.load, "nonce")?;
            Ok(seal_pillar(
                pillar,
                nonce,
                &master.pki.key,
                &minion.key,
                request.envelope.algorithms,
            )?)
        })
        .await
    }

    pub(super) async fn tops(&self, minion: Arc<Minion>) -> Result<Value> {
        if self.tenant().setup().config().master_tops.is_empty() {
            return Ok(Map::new().into());
        }
        let (asked, mine) = (Instant::now(), self.mine.clone());
        self.in_turn(move |tenant, job| {
            let (site, grains) = (tenant.site(&[None, None], asked)?, minion.known_grains());
            let compile =
                compile_for(&site, &mine, job, &minion.id, grains.unwrap_or_default(), Map::new());
            Ok(compile.minion_data().map_err(of_tree)?.tops.into())
        })
        .await
    }

    pub(super) async fn master_opts(&self) -> Result<Value> {
        let environments = self.about_files(map! { "cmd" => "_file_envs" }.into()).await?;
        let roots: Map = environments
            .one_or_many()
            .iter()
            .map(|name| (name.clone(), Value::List(vec![])))
            .collect();
        let mut opts = map! { "nodegroups" => Map::new(), "state_events" => false, "state_aggregate" => false };
        let tenant = self.tenant();
        let shared = "default_top env_order failhard jinja_env jinja_lstrip_blocks jinja_sls_env jinja_trim_blocks \
                      nodegroups renderer state_aggregate state_auto_order state_events state_top \
                      state_top_saltenv top_file_merging_strategy";
        let set = |key| Some((key, tenant.setup().config().opts.get(key)?.clone()));
        opts.extend(shared.split(' ').filter_map(set));
        opts.insert("file_roots", roots);
        Ok(opts.into())
    }
}
