//! Each minion's last run.

use hostctl_api::{LastRun, Run};

use crate::{Records, Result, Row, columns, failed, now};

fn last_run(row: Row) -> Result<LastRun> {
    let [minion, received, report] = columns(row)?;
    Ok(LastRun { minion, received, run: serde_json::from_str(&report).map_err(failed)? })
}

impl Records {
    /// Keeps a run that a minion reports, in the history and as its last.
    pub async fn keep_run(&self, tenant: &str, minion: &str, mut run: Run) -> Result<()> {
        run.shorten();
        self.add_run(tenant, minion, &run, &serde_json::to_string(&run).map_err(failed)?).await?;
        self.keep_last_run(tenant, minion, &run).await
    }

    /// Makes it the minion's last run, unless it is a preview and the last one really failed.
    pub async fn keep_last_run(&self, tenant: &str, minion: &str, run: &Run) -> Result<()> {
        // A report starts with the first two fields of `Run`.
        let statement = r#"INSERT INTO hostctl_runs VALUES ($1, $2, $3, $4) ON CONFLICT (tenant, minion)
                           DO UPDATE SET received = excluded.received, report = excluded.report
                           WHERE $5 = '' OR hostctl_runs.report NOT LIKE '{"succeeded":false,"test":false,%'"#;
        let (report, kind) =
            (serde_json::to_string(run).map_err(failed)?, if run.test { "preview" } else { "" });
        self.write(statement, &[tenant, minion, &now(), &report, kind]).await.map(drop)
    }

    /// Every minion's last run, in order of minion.
    pub async fn all_runs(&self, tenant: &str) -> Result<Vec<LastRun>> {
        let mut all: Vec<LastRun> = Vec::new();
        loop {
            let page = self.runs(tenant, all.last().map_or("", |last| &last.minion)).await?;
            if page.is_empty() {
                return Ok(all);
            }
            all.extend(page);
        }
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
