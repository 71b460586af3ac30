//! `hostctl runs`, which reads a server's database.

use std::collections::BTreeSet;

use anyhow::Result;
use clap::Args;
use hostctl_api::{HistoryEntry, HistoryFilter, KeyState, LastRun, Outcome};
use hostctl_records::{HistoryScope, Records};
use serde::Serialize;

use crate::operator::jobs::{FilterOptions, verdict};
use crate::output::Reply;
use crate::records::{Listing, show, with_records};
use crate::serve::MasterOptions;

#[derive(Args)]
pub struct Options {
    #[command(flatten)]
    master: MasterOptions,

    #[command(flatten)]
    listing: Listing,

    #[command(flatten, next_help_heading = "History, in place of each minion's last run")]
    filter: FilterOptions,
}

#[derive(Serialize)]
struct OfTenant<T> {
    tenant: String,
    #[serde(flatten)]
    item: T,
}

fn last_row(
    OfTenant { tenant, item: LastRun { minion, received, run } }: &OfTenant<LastRun>,
) -> [String; 7] {
    let result = format!(
        "{}{}",
        if run.succeeded { "succeeded" } else { "failed" },
        if run.test { " (test)" } else { "" }
    );
    let [states, changed, failed] =
        [run.states, run.changed, run.failed].map(|count| count.to_string());
    [tenant.clone(), minion.clone(), received.clone(), result, states, changed, failed]
}

fn history_row(OfTenant { tenant, item }: &OfTenant<HistoryEntry>) -> [String; 5] {
    let [outcome, reason] = verdict(item);
    [
        tenant.clone(),
        item.minion.clone(),
        item.received.clone().unwrap_or("never".into()),
        outcome,
        reason,
    ]
}

/// The minions that have an accepted key or a valid token.
async fn expected(records: &Records, tenant: &str) -> Result<BTreeSet<String>> {
    let keys = records
        .minions(tenant)
        .await?
        .into_iter()
        .filter(|record| record.state == KeyState::Accepted);
    let tokens = records.tokens(Some(tenant)).await?.into_iter();
    let tokens = tokens.filter(|token| token.revoked.is_none() && !token.has_expired());
    Ok(keys
        .map(|record| record.id)
        .chain(tokens.filter_map(|token| token.identity.minion))
        .collect())
}

/// The runs that match, and an entry for each minion that has reported none in that time.
async fn history(
    records: &Records,
    tenant: &str,
    wanted: &HistoryFilter,
) -> Result<Vec<HistoryEntry>> {
    let (mut filter, mut all) = (HistoryFilter { outcome: None, ..wanted.clone() }, Vec::new());
    loop {
        let page = records.history(tenant, &filter, HistoryScope::Runs).await?;
        let Some(last) = page.last() else { break };
        (filter.since, filter.after) = (Some(last.jid.clone()), Some(last.minion.clone()));
        all.extend(page);
    }
    let mut silent = expected(records, tenant).await?;
    silent.retain(|id| wanted.minion.as_ref().is_none_or(|only| only == id));
    all.iter().for_each(|entry| _ = silent.remove(&entry.minion));
    all.extend(silent.into_iter().map(|minion| {
        let (jid, function, sender, received, reason, run) = Default::default();
        HistoryEntry {
            jid,
            minion,
            function,
            sender,
            received,
            outcome: Outcome::Missing,
            reason,
            run,
        }
    }));
    all.retain(|entry| wanted.outcome.is_none_or(|outcome| outcome == entry.outcome));
    Ok(all)
}

pub fn run(Options { master, listing: Listing { tenant, out }, filter }: Options) -> Result<Reply> {
    with_records(&master.load()?, false, async |config, records| {
        tenant.as_ref().map(|name| config.tenant(name)).transpose()?;
        let (filter, mut last_runs, mut entries) = (filter.given(), Vec::new(), Vec::new());
        for tenant in tenant.map_or_else(|| config.tenant_names(), |one| Ok(vec![one]))? {
            match &filter {
                Some(filter) => {
                    let found = history(records, &tenant, filter).await?.into_iter();
                    entries.extend(found.map(|item| OfTenant { tenant: tenant.clone(), item }));
                }
                None => {
                    let found = records.all_runs(&tenant).await?.into_iter();
                    last_runs.extend(found.map(|item| OfTenant { tenant: tenant.clone(), item }));
                }
            }
        }
        match filter {
            Some(_) => show(
                out,
                &entries,
                ["TENANT", "MINION", "RECEIVED", "OUTCOME", "REASON"],
                history_row,
            ),
            None => show(
                out,
                &last_runs,
                ["TENANT", "MINION", "RECEIVED", "RESULT", "STATES", "CHANGED", "FAILED"],
                last_row,
            ),
        }
    })
    .map(Reply::from)
}
