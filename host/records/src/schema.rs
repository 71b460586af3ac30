//! The tables. A released step is never changed; a change is a new step.

use crate::{RecordsError, Result, failed};

/// Empty text stands for no minion, no expiry and no revocation. Times are RFC 3339.
const STEPS: [&str; 1] = ["
    CREATE TABLE hostctl_tokens (
        sha256 TEXT PRIMARY KEY, id TEXT NOT NULL UNIQUE, tenant TEXT NOT NULL, minion TEXT NOT NULL,
        issued TEXT NOT NULL, expires TEXT NOT NULL, revoked TEXT NOT NULL
    );
    CREATE TABLE hostctl_runs (
        tenant TEXT NOT NULL, minion TEXT NOT NULL, received TEXT NOT NULL, report TEXT NOT NULL,
        PRIMARY KEY (tenant, minion)
    );"];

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
