//! The `postgres_database` states.

use hostctl_lowstate::{Result, fail, unsupported};
use hostctl_value::{Map, map};

use super::server::{Server, identifier, literal};
use crate::arguments::{Filled, Line, arguments};
use crate::context::Context;
use crate::plan::Plan;
use crate::state::State;

/// Every database by name, with the columns that `postgres.db_list` gives.
pub fn list(context: &Context, server: &Server) -> Result<Map> {
    let query = r#"SELECT datname, pg_get_userbyid(datdba) AS "Owner",
        pg_encoding_to_char(encoding) AS "Encoding", datcollate AS "Collate", datctype AS "Ctype",
        datacl AS "Access privileges", spcname AS "Tablespace"
        FROM pg_database JOIN pg_tablespace ON pg_tablespace.oid = dattablespace"#;
    let named = |mut row: Map| Some((row.remove("datname")?, row));
    Ok(server.rows(context, query)?.into_iter().filter_map(named).collect())
}

arguments! {
    /// The state `postgres_database.present`.
    pub struct Present {
        name: Line,
        owner: Option<Filled>,
        owner_recurse: bool,
        tablespace: Option<Filled>,
        template: Option<Filled>,
        encoding: Option<Filled>,
        lc_collate: Option<Filled>,
        lc_ctype: Option<Filled>,
    }
    with { server: Server }
}

impl Present {
    fn creation(&self) -> String {
        let clauses = [
            ("TABLESPACE", self.tablespace.as_deref().map(identifier)),
            ("OWNER", self.owner.as_deref().map(identifier)),
            ("TEMPLATE", self.template.as_deref().map(identifier)),
            ("ENCODING", self.encoding.as_deref().map(literal)),
            ("LC_COLLATE", self.lc_collate.as_deref().map(literal)),
            ("LC_CTYPE", self.lc_ctype.as_deref().map(literal)),
        ];
        let clauses =
            clauses.into_iter().filter_map(|(key, value)| Some(format!(" {key} = {}", value?)));
        format!("CREATE DATABASE {}{}", identifier(&self.name), clauses.collect::<String>())
    }

    fn alterations(&self, old: &Map) -> Result<Vec<String>> {
        let differs = |column, wanted: &str| old.text(column) != Some(wanted);
        let encoding = self.encoding.as_deref().map(str::to_uppercase);
        for (argument, column, wanted) in [
            ("encoding", "Encoding", encoding.as_deref()),
            ("lc_collate", "Collate", self.lc_collate.as_deref()),
            ("lc_ctype", "Ctype", self.lc_ctype.as_deref()),
        ] {
            if wanted.is_some_and(|wanted| differs(column, wanted)) {
                fail!("the database has another '{argument}', which cannot be changed");
            }
        }
        let owner = self.owner.as_deref().filter(|owner| differs("Owner", owner));
        if owner.is_some() && self.owner_recurse {
            unsupported!("'owner_recurse' is not supported for a database that exists");
        }
        let tablespace = self.tablespace.as_deref().filter(|space| differs("Tablespace", space));
        let alter = |(verb, value): (&str, Option<&str>)| {
            Some(format!("ALTER DATABASE {} {verb} {}", identifier(&self.name), identifier(value?)))
        };
        Ok([("OWNER TO", owner), ("SET TABLESPACE", tablespace)]
            .into_iter()
            .filter_map(alter)
            .collect())
    }
}

impl State for Present {
    fn check<'a>(&'a self, context: &'a Context) -> Result<Plan<'a>> {
        let (name, all) = (&*self.name, list(context, &self.server)?);
        let (statements, done, change) = match all.get(name).and_then(|row| row.as_map()) {
            Some(old) => (self.alterations(old)?, "updated", "Parameters changed"),
            None => (vec![self.creation()], "created", "Present"),
        };
        if statements.is_empty() {
            return Plan::unchanged(format_args!("Database {name} is up to date"));
        }
        Plan::change(format_args!("Database {name}"), done, map! { name => change }, move |_| {
            self.server.execute(context, &statements)
        })
    }
}

arguments! {
    /// The state `postgres_database.absent`. It ends the sessions that use the database.
    pub struct Absent { name: Line } with { server: Server }
}

impl State for Absent {
    fn check<'a>(&'a self, context: &'a Context) -> Result<Plan<'a>> {
        let (name, text) = (identifier(&self.name), literal(&self.name));
        let statements = vec![
            format!("REVOKE CONNECT ON DATABASE {name} FROM PUBLIC"),
            format!(
                "SELECT pg_terminate_backend(pid) FROM pg_stat_activity \
                 WHERE datname = {text} AND pid <> pg_backend_pid()"
            ),
            format!("DROP DATABASE {name}"),
        ];
        let is_there = list(context, &self.server)?.contains(&self.name);
        self.server.plan_removal(context, &self.name, is_there.then_some(statements))
    }
}
