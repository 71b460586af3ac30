//! Talks to PostgreSQL through `psql`. Statements go in on its input and the password in its
//! environment, since any user can read a program's arguments.

use std::path::PathBuf;
use std::time::Duration;

use hostctl_lowstate::Result;
use hostctl_system::processes::Program;
use hostctl_value::{Map, map};

use crate::arguments::{Filled, arguments};
use crate::ask::Ask;
use crate::context::Context;
use crate::plan::Plan;

/// The settings that stand in for the arguments that are left out.
pub const SETTINGS: &[Ask] = &[Ask::Settings(&[
    "postgres.bins_dir",
    "postgres.host",
    "postgres.maintenance_db",
    "postgres.pass",
    "postgres.port",
    "postgres.timeout",
    "postgres.user",
])];

/// ASCII's unit separator, which parts the fields of a row.
const SEPARATOR: &str = "\x1f";

/// A name in double quotes.
pub fn identifier(name: &str) -> String {
    format!("\"{}\"", name.replace('"', "\"\""))
}

/// Text in quotes, which means the same whatever `standard_conforming_strings` is.
pub fn literal(text: &str) -> String {
    format!("E'{}'", text.replace('\\', "\\\\").replace('\'', "''"))
}

arguments! {
    /// The arguments that say which server to use, and how to log in.
    pub struct Server {
        user: Option<Filled>,
        maintenance_db: Option<Filled>,
        db_user: Option<Filled>,
        db_password: Option<Filled>,
        db_host: Option<Filled>,
        db_port: Option<Filled>,
    }
}

impl Server {
    fn psql<'a>(&self, context: &'a Context) -> Result<Program<'a>> {
        let setting = |given: &Option<Filled>, name: &str| match given {
            Some(given) => Result::Ok(Some(given.to_string())),
            None => {
                Ok(context.setting(&format!("postgres.{name}"))?.map(|value| value.to_string()))
            }
        };
        let own = setting(&None, "bins_dir")?.map(|folder| PathBuf::from(folder).join("psql"));
        let path = own.filter(|path| context.files().is_file(path)).unwrap_or("psql".into());
        context.require_program(&path.to_string_lossy())?;
        let host = setting(&self.db_host, "host")?;
        let is_local = host.as_ref().is_none_or(|host| host.starts_with('/'));
        let mut psql =
            context.program(path).run_by(self.user.as_deref().or(is_local.then_some("postgres")));
        psql.has_clean_environment = true;
        psql.directory = Some("/".into());
        let seconds = setting(&None, "timeout")?.and_then(|seconds| seconds.parse().ok());
        psql.time_limit = seconds.map(Duration::from_secs);
        let variables = [
            ("PGHOST", host),
            ("PGPORT", setting(&self.db_port, "port")?),
            ("PGUSER", setting(&self.db_user, "user")?),
            ("PGPASSWORD", setting(&self.db_password, "pass")?),
            (
                "PGDATABASE",
                setting(&self.maintenance_db, "maintenance_db")?.or(Some("postgres".into())),
            ),
            ("PGCLIENTENCODING", Some("UTF8".into())),
        ];
        let variables = variables.into_iter().filter_map(|(name, value)| Some((name, value?)));
        // A fuller error would quote the statement, which may have a password.
        let options = "--no-psqlrc --no-password --quiet --no-align --record-separator-zero \
            --pset=footer=off --set=ON_ERROR_STOP=1 --set=VERBOSITY=terse";
        Ok(psql.envs(&variables.collect()).args(options.split_whitespace()).args(["-F", SEPARATOR]))
    }

    pub fn execute(&self, context: &Context, statements: &[String]) -> Result {
        self.psql(context)?.input(statements.join(";\n")).finish()
    }

    /// The rows of a query, each with the text of its columns by name. Null is empty.
    pub fn rows(&self, context: &Context, query: &str) -> Result<Vec<Map>> {
        let printed = match self.psql(context)?.input(query).output() {
            // An earlier state may yet start the server, or make the database.
            Err(_) if context.is_preview => String::new(),
            printed => printed?,
        };
        let mut rows = printed.split_terminator('\0').map(|row| row.split(SEPARATOR));
        let Some(names) = rows.next() else { return Ok(vec![]) };
        Ok(rows.map(|row| names.clone().zip(row).collect()).collect())
    }

    /// Plans the removal of `name` by these statements. With none, it is absent already.
    pub fn plan_removal<'a>(
        &'a self,
        context: &'a Context,
        name: &str,
        statements: Option<Vec<String>>,
    ) -> Result<Plan<'a>> {
        let Some(statements) = statements else {
            return Plan::unchanged(format_args!("{name} is absent"));
        };
        Plan::change(name, "removed", map! { name => "Absent" }, move |_| {
            self.execute(context, &statements)
        })
    }

    pub fn row(&self, context: &Context, query: &str) -> Result<Option<Map>> {
        Ok(self.rows(context, query)?.into_iter().next())
    }
}

/// Whether a column of a row is true.
pub fn holds(row: &Map, column: &str) -> bool {
    row.text(column) == Some("t")
}
