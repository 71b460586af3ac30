//! The `postgres_privileges` states.

use hostctl_lowstate::{Result, fail};
use hostctl_value::map;

use super::server::{Server, holds, identifier, literal};
use crate::arguments::{Commas, Line, arguments, choice, same_arguments};
use crate::context::Context;
use crate::plan::Plan;
use crate::state::State;

choice!(Object {
    Table = "table",
    Sequence = "sequence",
    Function = "function",
    Schema = "schema",
    Database = "database",
    Tablespace = "tablespace",
    Language = "language",
    Group = "group",
});

impl Object {
    /// The privileges that there are for such an object, beside `ALL`.
    fn privileges(self) -> &'static str {
        match self {
            Object::Table => "DELETE INSERT MAINTAIN REFERENCES SELECT TRIGGER TRUNCATE UPDATE",
            Object::Sequence => "SELECT UPDATE USAGE",
            Object::Function => "EXECUTE",
            Object::Schema => "CREATE USAGE",
            Object::Database => "CONNECT CREATE TEMPORARY",
            Object::Tablespace => "CREATE",
            Object::Language => "USAGE",
            Object::Group => "",
        }
    }

    /// The catalogue of such objects, the start of its columns' names, and the letter that
    /// `acldefault` knows them by.
    fn catalogue(self) -> (&'static str, &'static str, char) {
        match self {
            Object::Table => ("pg_class", "rel", 'r'),
            Object::Sequence => ("pg_class", "rel", 's'),
            Object::Function => ("pg_proc", "pro", 'f'),
            Object::Schema => ("pg_namespace", "nsp", 'n'),
            Object::Database => ("pg_database", "dat", 'd'),
            Object::Tablespace => ("pg_tablespace", "spc", 't'),
            Object::Language | Object::Group => ("pg_language", "lan", 'l'),
        }
    }

    fn is_in_schema(self) -> bool {
        matches!(self, Object::Table | Object::Sequence | Object::Function)
    }
}

arguments! {
    /// The arguments of both states.
    pub struct Grant {
        name: Line,
        object_name: Line,
        object_type: Object,
        privileges: Commas<String>,
        grant_option: bool,
        prepend: Line = Line("public".into()),
    }
    with { server: Server }
}

impl Grant {
    fn wanted(&self) -> Vec<String> {
        self.privileges.0.iter().map(|name| name.to_uppercase()).collect()
    }

    fn is_for_all(&self) -> bool {
        self.object_type.is_in_schema() && self.object_name.eq_ignore_ascii_case("all")
    }

    fn validate(&self) -> Result {
        let known = self.object_type.privileges();
        let is_known = |name: &String| name == "ALL" || known.split(' ').any(|each| each == name);
        match self.object_type {
            Object::Group if self.privileges.0.is_empty() => Ok(()),
            Object::Group => fail!("a group takes no 'privileges'"),
            _ if !self.privileges.0.is_empty() && self.wanted().iter().all(is_known) => Ok(()),
            _ => fail!("'privileges' must be ALL, or some of {known}"),
        }
    }

    /// A query with a row for each object, which says whether the role `owns` it and `has` all
    /// that is wanted.
    fn query(&self) -> String {
        let (object, is_grantable) = (literal(&self.object_name), self.grant_option);
        let role = match &*self.name {
            "public" => "0".into(),
            name => format!("(SELECT oid FROM pg_roles WHERE rolname = {})", literal(name)),
        };
        if self.object_type == Object::Group {
            return format!(
                "SELECT EXISTS (SELECT 1 FROM pg_auth_members WHERE roleid = pg_roles.oid \
                 AND member = {role} AND (admin_option OR NOT {is_grantable})) AS has \
                 FROM pg_roles WHERE rolname = {object}"
            );
        }
        let (catalogue, column, letter) = self.object_type.catalogue();
        let mut conditions = vec![match self.object_type {
            _ if self.is_for_all() => "true".into(),
            Object::Function => format!("oid::regprocedure::text = {object}"),
            _ => format!("{column}name = {object}"),
        }];
        conditions.extend(self.object_type.is_in_schema().then(|| {
            format!(
                "{column}namespace = (SELECT oid FROM pg_namespace WHERE nspname = {})",
                literal(&self.prepend)
            )
        }));
        conditions.extend(match self.object_type {
            Object::Table => Some("relkind IN ('r', 'v', 'm', 'p', 'f')".into()),
            Object::Sequence => Some("relkind = 'S'".into()),
            _ => None,
        });
        let owner = if self.object_type == Object::Database {
            "datdba".into()
        } else {
            format!("{column}owner")
        };
        let usual = format!("acldefault('{letter}', {owner})");
        let wanted = match self.wanted() {
            names if names.contains(&"ALL".into()) => {
                format!("ARRAY(SELECT privilege_type FROM aclexplode({usual}))")
            }
            names => format!(
                "ARRAY[{}]",
                Vec::from_iter(names.iter().map(|name| literal(name))).join(", ")
            ),
        };
        format!(
            "SELECT {owner} = {role} AS owns, oid::regprocedure AS function, {wanted} <@ ARRAY(\
             SELECT privilege_type FROM aclexplode(coalesce({column}acl, \
             CASE WHEN {owner} = {role} THEN {usual} END)) \
             WHERE grantee = {role} AND (is_grantable OR NOT {is_grantable})) AS has \
             FROM {catalogue} WHERE {}",
            conditions.join(" AND ")
        )
    }

    fn plan<'a>(&'a self, context: &'a Context, grants: bool) -> Result<Plan<'a>> {
        let rows = self.server.rows(context, &self.query())?;
        let is_met = match grants {
            // As in Salt, an owner needs no grant.
            true => {
                rows.iter().all(|row| holds(row, "owns") || holds(row, "has"))
                    && (self.is_for_all() || !rows.is_empty())
            }
            false => !rows.iter().any(|row| holds(row, "has")),
        };
        let subject = format!("The privileges of {} on {}", self.name, self.object_name);
        if is_met {
            return Plan::unchanged(format_args!("{subject} are as wanted"));
        }
        let kind = format!("{:?}", self.object_type).to_uppercase();
        let (schema, object) = (identifier(&self.prepend), identifier(&self.object_name));
        let function = rows.first().and_then(|row| row.text("function"));
        let on = |target: String| format!("{} ON {target}", self.wanted().join(", "));
        let what = match (self.object_type, function) {
            (Object::Group, _) => object,
            _ if self.is_for_all() => on(format!("ALL {kind}S IN SCHEMA {schema}")),
            (Object::Function, Some(function)) => on(format!("{kind} {function}")),
            (each, _) if each.is_in_schema() => on(format!("{kind} {schema}.{object}")),
            _ => on(format!("{kind} {object}")),
        };
        let option = match (self.grant_option, self.object_type) {
            (false, _) => "",
            (true, Object::Group) => " WITH ADMIN OPTION",
            (true, _) => " WITH GRANT OPTION",
        };
        let role = identifier(&self.name);
        let (statement, change) = match grants {
            true => (format!("GRANT {what} TO {role}{option}"), "Present"),
            false => (format!("REVOKE {what} FROM {role}"), "Absent"),
        };
        Plan::change(
            format_args!("The access of {} to {}", self.name, self.object_name),
            "changed",
            map! { &*self.name => change },
            move |_| self.server.execute(context, &[statement]),
        )
    }
}

/// The state `postgres_privileges.present`, or `postgres_privileges.absent` if `GRANTS` is false.
pub struct Privileges<const GRANTS: bool>(Grant);

same_arguments!([const GRANTS: bool] Privileges<GRANTS>, Grant);

impl<const GRANTS: bool> State for Privileges<GRANTS> {
    fn validate(&self, _: &Context) -> Result {
        if self.0.grant_option && !GRANTS {
            fail!("it takes no 'grant_option'");
        }
        self.0.validate()
    }

    fn check<'a>(&'a self, context: &'a Context) -> Result<Plan<'a>> {
        self.0.plan(context, GRANTS)
    }
}
