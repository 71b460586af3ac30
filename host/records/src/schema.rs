//! The tables. A released step is never changed; a change is a new step.

use crate::{RecordsError, Result, failed};

/// Empty text stands for no minion, no expiry, no revocation and no operator's permit.
/// Times are RFC 3339.
const STEPS: [&str; 2] = ["
    CREATE TABLE hostctl_tokens (
        sha256 TEXT PRIMARY KEY, id TEXT NOT NULL UNIQUE, tenant TEXT NOT NULL, minion TEXT NOT NULL,
        issued TEXT NOT NULL, expires TEXT NOT NULL, revoked TEXT NOT NULL
    );
    CREATE TABLE hostctl_runs (
        tenant TEXT NOT NULL, minion TEXT NOT NULL, received TEXT NOT NULL, report TEXT NOT NULL,
        PRIMARY KEY (tenant, minion)
    );", "
    ALTER TABLE hostctl_tokens ADD COLUMN permit TEXT NOT NULL DEFAULT '';
    CREATE TABLE hostctl_minions (
        tenant TEXT NOT NULL, minion TEXT NOT NULL, state TEXT NOT NULL, public_key TEXT NOT NULL,
        seed TEXT NOT NULL, denied TEXT NOT NULL, grains TEXT NOT NULL, PRIMARY KEY (tenant, minion)
    );
    CREATE INDEX hostctl_minions_by_state ON hostctl_minions (tenant, state);
    CREATE TABLE hostctl_imports (tenant TEXT NOT NULL, sha256 TEXT NOT NULL, PRIMARY KEY (tenant, sha256));
    CREATE TABLE hostctl_mine (
        tenant TEXT NOT NULL, minion TEXT NOT NULL, fun TEXT NOT NULL, answer TEXT NOT NULL,
        PRIMARY KEY (tenant, minion, fun)
    );
    CREATE INDEX hostctl_mine_by_fun ON hostctl_mine (tenant, fun);
    CREATE TABLE hostctl_jobs (
        tenant TEXT NOT NULL, jid TEXT NOT NULL, fun TEXT NOT NULL, sender TEXT NOT NULL,
        job TEXT NOT NULL, PRIMARY KEY (tenant, jid)
    );
    CREATE TABLE hostctl_returns (
        tenant TEXT NOT NULL, jid TEXT NOT NULL, minion TEXT NOT NULL, received TEXT NOT NULL,
        outcome TEXT NOT NULL, reason TEXT NOT NULL, run TEXT NOT NULL, answer TEXT NOT NULL,
        PRIMARY KEY (tenant, jid, minion)
    );
    CREATE TABLE hostctl_requests (digest TEXT PRIMARY KEY, received TEXT NOT NULL);
    CREATE TABLE hostctl_notices (id TEXT PRIMARY KEY, sent TEXT NOT NULL, body TEXT NOT NULL);
    INSERT INTO hostctl_returns SELECT
        tenant, replace(replace(replace(replace(received, '-', ''), ':', ''), 'T', ''), 'Z', '000000'),
        minion, received, CASE WHEN report LIKE '{\"succeeded\":true%' THEN 'succeeded' ELSE 'failed' END,
        '', report, ''
    FROM hostctl_runs;"];

pub const START: &str = "CREATE TABLE IF NOT EXISTS hostctl_schema (version TEXT NOT NULL)";
pub const VERSION: &str = "SELECT version FROM hostctl_schema";

/// The statements that bring a database up to date, given what [`VERSION`] found.
pub fn upgrade(found: Option<&String>) -> Result<String> {
    let version =
        found.map_or(Ok(0), |text| text.parse()).map_err(|_| failed("its version is no number"))?;
    Ok(match STEPS.get(version..).ok_or(RecordsError::Later(version))? {
        [] => String::new(),
        steps => format!(
            "{} DELETE FROM hostctl_schema; INSERT INTO hostctl_schema VALUES ('{}');",
            steps.concat(),
            STEPS.len()
        ),
    })
}
