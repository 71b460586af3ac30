//! The `postgres_user` and `postgres_group` states. A user is a role that can log in by default.

use hostctl_lowstate::Result;
use hostctl_value::{Map, Value, map};

use super::password::Hashing;
use super::server::{Server, holds, identifier, literal};
use crate::arguments::{Commas, Filled, Line, arguments, same_arguments};
use crate::context::Context;
use crate::plan::Plan;
use crate::state::State;

arguments! {
    /// The arguments of `postgres_user.present` and `postgres_group.present`.
    pub struct Role {
        name: Line,
        createdb: Option<bool>,
        createroles: Option<bool>,
        superuser: Option<bool>,
        replication: Option<bool>,
        inherit: Option<bool>,
        login: Option<bool>,
        encrypted: Hashing = Hashing::Md5,
        password: Option<Filled>,
        default_password: Option<Filled>,
        refresh_password: bool,
        valid_until: Option<Filled>,
        groups: Commas<Filled>,
    }
    with { server: Server }
}

impl Role {
    /// The role's row, with whether it is in each of `groups` and whether its end is as wanted.
    fn current(&self, context: &Context) -> Result<Option<Map>> {
        let in_group = |(index, group): (usize, &Filled)| {
            format!(
                ", EXISTS (SELECT 1 FROM pg_auth_members m JOIN pg_roles g ON g.oid = m.roleid \
                 WHERE m.member = r.oid AND g.rolname = {}) AS group_{index}",
                literal(group)
            )
        };
        let groups: String = self.groups.0.iter().enumerate().map(in_group).collect();
        let ends = self.valid_until.as_deref().map_or("true".into(), |end| {
            format!(
                "coalesce(rolvaliduntil, 'infinity')::timestamp(0) = {}::timestamp(0)",
                literal(end)
            )
        });
        // Only a superuser may read `pg_authid`, which hosted servers do not offer.
        let reads_password = self.password.is_some() && !self.refresh_password;
        let table = if reads_password { "pg_authid" } else { "pg_roles" };
        let name = literal(&self.name);
        let query =
            format!("SELECT r.*, {ends} AS ends{groups} FROM {table} r WHERE rolname = {name}");
        self.server.row(context, &query)
    }

    fn plan<'a>(&'a self, context: &'a Context, is_user: bool) -> Result<Plan<'a>> {
        let (old, name) = (self.current(context)?, identifier(&self.name));
        let lacks = |column: &str| old.as_ref().is_none_or(|old| !holds(old, column));
        let by_default = |wanted: bool| old.is_none().then_some(wanted);
        let (mut changes, mut clauses) = (Map::new(), String::new());
        for (argument, column, keyword, wanted) in [
            ("inherit", "rolinherit", "INHERIT", self.inherit.or(by_default(true))),
            ("createdb", "rolcreatedb", "CREATEDB", self.createdb),
            ("createroles", "rolcreaterole", "CREATEROLE", self.createroles),
            ("superuser", "rolsuper", "SUPERUSER", self.superuser),
            ("replication", "rolreplication", "REPLICATION", self.replication),
            ("login", "rolcanlogin", "LOGIN", self.login.or(by_default(is_user))),
        ] {
            if let Some(wanted) = wanted.filter(|wanted| old.is_none() || lacks(column) == *wanted)
            {
                changes.insert(argument, wanted);
                clauses += &format!(" {}{keyword}", if wanted { "" } else { "NO" });
            }
        }
        let stored =
            old.as_ref().filter(|_| !self.refresh_password).and_then(|old| old.text("rolpassword"));
        if let Some(password) =
            self.password.as_ref().or(self.default_password.as_ref().filter(|_| old.is_none()))
        {
            let verifier = self.encrypted.verifier(&self.name, password, stored)?;
            if stored != Some(&verifier) {
                changes.insert("password", true);
                let kind = if matches!(self.encrypted, Hashing::Clear) {
                    "UNENCRYPTED"
                } else {
                    "ENCRYPTED"
                };
                clauses += &format!(" {kind} PASSWORD {}", literal(&verifier));
            }
        }
        if let Some(end) = self.valid_until.as_deref().filter(|_| lacks("ends")) {
            changes.insert("valid_until", end);
            clauses += &format!(" VALID UNTIL {}", literal(end));
        }
        let groups =
            self.groups.0.iter().enumerate().filter(|(index, _)| lacks(&format!("group_{index}")));
        let groups = Vec::from_iter(groups.map(|(_, group)| &**group));
        changes.extend((!groups.is_empty()).then(|| ("groups", Value::from(groups.clone()))));
        let subject = format!("Role {}", self.name);
        let (verb, done, changes) = match old {
            None => ("CREATE", "created", Value::from("Present")),
            Some(_) if changes.is_empty() => {
                return Plan::unchanged(format_args!("{subject} is up to date"));
            }
            Some(_) => ("ALTER", "updated", changes.into()),
        };
        let mut statements = vec!["BEGIN".to_owned()];
        statements.extend((!clauses.is_empty()).then(|| format!("{verb} ROLE {name}{clauses}")));
        statements
            .extend(groups.iter().map(|group| format!("GRANT {} TO {name}", identifier(group))));
        statements.push("COMMIT".into());
        Plan::change(subject, done, map! { &*self.name => changes }, move |_| {
            self.server.execute(context, &statements)
        })
    }
}

/// The state `postgres_user.present`, or `postgres_group.present` if `IS_USER` is false.
pub struct Present<const IS_USER: bool>(Role);

same_arguments!([const IS_USER: bool] Present<IS_USER>, Role);

impl<const IS_USER: bool> State for Present<IS_USER> {
    fn check<'a>(&'a self, context: &'a Context) -> Result<Plan<'a>> {
        self.0.plan(context, IS_USER)
    }
}

pub fn exists(context: &Context, server: &Server, name: &str) -> Result<bool> {
    let query = format!("SELECT 1 FROM pg_roles WHERE rolname = {}", literal(name));
    Ok(server.row(context, &query)?.is_some())
}

arguments! {
    /// The states `postgres_user.absent` and `postgres_group.absent`.
    pub struct Absent { name: Line } with { server: Server }
}

impl State for Absent {
    fn check<'a>(&'a self, context: &'a Context) -> Result<Plan<'a>> {
        let is_there = exists(context, &self.server, &self.name)?;
        let drop = vec![format!("DROP ROLE {}", identifier(&self.name))];
        self.server.plan_removal(context, &self.name, is_there.then_some(drop))
    }
}
