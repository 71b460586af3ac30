//! The `postgres_extension` states.

use hostctl_lowstate::Result;
use hostctl_value::{Map, map};

use super::server::{Server, holds, identifier, literal};
use crate::arguments::{Filled, Line, arguments, at_most_one};
use crate::context::Context;
use crate::plan::Plan;
use crate::state::State;

pub fn installed(context: &Context, server: &Server, name: &str) -> Result<Option<Map>> {
    let query = format!(
        "SELECT extversion, extrelocatable, nspname FROM pg_extension \
         JOIN pg_namespace ON pg_namespace.oid = extnamespace WHERE extname = {}",
        literal(name)
    );
    server.row(context, &query)
}

fn numbers(version: &str) -> Vec<u64> {
    version
        .split(|next: char| !next.is_ascii_digit())
        .filter_map(|part| part.parse().ok())
        .collect()
}

arguments! {
    /// The state `postgres_extension.present`.
    pub struct Present {
        name: Line,
        schema: Option<Filled>,
        ext_version: Option<Filled>,
        from_version: Option<Filled>,
    }
    with { server: Server }
    ignoring "if_not_exists"
}

impl State for Present {
    fn check<'a>(&'a self, context: &'a Context) -> Result<Plan<'a>> {
        let (name, schema, version) =
            (identifier(&self.name), self.schema.as_deref(), self.ext_version.as_deref());
        let (statements, change) = match installed(context, &self.server, &self.name)? {
            None => {
                let clauses = [
                    schema.map(|schema| format!(" SCHEMA {}", identifier(schema))),
                    version.map(|version| format!(" VERSION {}", literal(version))),
                    self.from_version.as_deref().map(|old| format!(" FROM {}", literal(old))),
                ];
                let clauses: String = clauses.into_iter().flatten().collect();
                (vec![format!("CREATE EXTENSION {name}{clauses}")], "Installed")
            }
            Some(old) => {
                let moves = |schema: &&str| {
                    holds(&old, "extrelocatable") && old.text("nspname") != Some(schema)
                };
                let is_newer = |version: &&str| {
                    numbers(old.text("extversion").unwrap_or_default()) < numbers(version)
                };
                let actions = [
                    schema.filter(moves).map(|schema| format!("SET SCHEMA {}", identifier(schema))),
                    version
                        .filter(is_newer)
                        .map(|version| format!("UPDATE TO {}", literal(version))),
                ];
                let alter = |action| format!("ALTER EXTENSION {name} {action}");
                (actions.into_iter().flatten().map(alter).collect(), "Upgraded")
            }
        };
        let subject = format!("Extension {}", self.name);
        if statements.is_empty() {
            return Plan::unchanged(format_args!("{subject} is up to date"));
        }
        Plan::change(subject, &change.to_lowercase(), map! { &*self.name => change }, move |_| {
            self.server.execute(context, &statements)
        })
    }
}

arguments! {
    /// The state `postgres_extension.absent`.
    pub struct Absent { name: Line, cascade: Option<bool>, restrict: bool }
    with { server: Server }
    ignoring "if_exists"
}

impl State for Absent {
    fn validate(&self, _: &Context) -> Result {
        at_most_one(&[("cascade", self.cascade != Some(false)), ("restrict", self.restrict)])
    }

    fn check<'a>(&'a self, context: &'a Context) -> Result<Plan<'a>> {
        let reach = if self.cascade == Some(false) { "RESTRICT" } else { "CASCADE" };
        let drop = vec![format!("DROP EXTENSION {} {reach}", identifier(&self.name))];
        let is_there = installed(context, &self.server, &self.name)?.is_some();
        self.server.plan_removal(context, &self.name, is_there.then_some(drop))
    }
}
