//! Each minion's last run.

use hostctl_api::{LastRun, Run};

use crate::{Records, Result, Row, columns, failed, now};

fn last_run(row: Row) -> Result<LastRun> {
    let [minion, received, report] = columns(row)?;
    Ok(LastRun { minion, received, run: serde_json::from_str(&report).map_err(failed)? })
}

impl Records {
    pub async fn keep_run(&self, tenant: &str, minion: &str, mut run: Run) -> Result<()> {
        run.shorten();
        let statement = "INSERT INTO hostctl_runs VALUES ($1, $2, $3, $4) ON CONFLICT (tenant, minion) \
                         DO UPDATE SET received = excluded.received, report = excluded.report";
        let report = serde_json::to_string(&run).map_err(failed)?;
        self.write(statement, &[tenant, minion, &now(), &report]).await.map(drop)
    }

    pub async fn run_of(&self, tenant: &str, minion: &str) -> Result<Option<LastRun>> {
        let statement =
            "SELECT minion, received, report FROM hostctl_runs WHERE tenant = $1 AND minion = $2";
        self.read(statement, &[tenant, minion]).await?.pop().map(last_run).transpose()
    }

    /// Up to a thousand, of the minions that sort after `after`.
    pub async fn runs(&self, tenant: &str, after: &str) -> Result<Vec<LastRun>> {
        let statement = "SELECT minion, received, report FROM hostctl_runs WHERE tenant = $1 AND minion > $2 \
                         ORDER BY minion LIMIT 1000";
        self.read(statement, &[tenant, after]).await?.into_iter().map(last_run).collect()
    }
}
