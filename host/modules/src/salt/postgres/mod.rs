//! The `postgres` module, and the states whose names start with `postgres_`.

mod database;
mod extension;
mod password;
mod privileges;
mod role;
mod server;

use hostctl_lowstate::{Result, Returned};
use hostctl_value::{Map, Value};
use privileges::Privileges;
use server::{SETTINGS, Server};

use crate::arguments::Arguments;
use crate::context::Context;
use crate::function::{Function, OnTarget, command};
use crate::module::Module;
use crate::signature::Bound;
use crate::state::{State, StateFunction, apply_now, state};

/// A signature with the parameters for the server between those that come before and after them.
macro_rules! connecting {
    ($after:literal) => {
        concat!("user=None, host=None, port=None, maintenance_db=None, password=None, ", $after)
    };
    ($before:literal, $after:literal) => {
        concat!($before, ", ", connecting!($after))
    };
}

const NAMED: &str = connecting!("name", "runas=None");

pub const MODULE: Module = Module {
    functions: &[
        function(
            "postgres.db_create",
            connecting!(
                "name",
                "tablespace=None, encoding=None, lc_collate=None, lc_ctype=None, owner=None, template=None, runas=None"
            ),
            |context, arguments| match has_database(context, &arguments)? {
                true => Ok(false.into()),
                false => change::<database::Present>(context, arguments),
            },
        ),
        function("postgres.db_exists", NAMED, |context, arguments| {
            Ok(has_database(context, &arguments)?.into())
        }),
        function("postgres.db_list", connecting!("runas=None"), |context, arguments| {
            Ok(database::list(&for_real(context), &server(&arguments)?)?.into())
        }),
        function("postgres.db_remove", NAMED, change::<database::Absent>),
        function("postgres.is_installed_extension", NAMED, |context, arguments| {
            let found = extension::installed(
                &for_real(context),
                &server(&arguments)?,
                arguments.text("name")?,
            )?;
            Ok(found.is_some().into())
        }),
        function(
            "postgres.psql_query",
            connecting!("query", "runas=None, write=False"),
            |context, arguments| {
                // As in Salt, it must be one statement that gives rows.
                let query = format!(
                    "WITH answer AS (\n{}\n) SELECT * FROM answer",
                    arguments.text("query")?.trim().trim_end_matches(';')
                );
                Ok(Value::from(server(&arguments)?.rows(&for_real(context), &query)?).into())
            },
        ),
        function(
            "postgres.user_create",
            connecting!(
                "username",
                "createdb=None, createroles=None, inherit=None, login=None, *, encrypted=None, superuser=None, \
                 replication=None, rolepassword=None, valid_until=None, groups=None, runas=None"
            ),
            |context, arguments| match has_role(context, &arguments, "username")? {
                true => Ok(false.into()),
                false => change::<role::Present<true>>(context, arguments),
            },
        ),
        function(
            "postgres.user_exists",
            connecting!("name", "createdb=None, runas=None"),
            |context, arguments| Ok(has_role(context, &arguments, "name")?.into()),
        ),
        function(
            "postgres.user_remove",
            connecting!("username", "runas=None"),
            change::<role::Absent>,
        ),
        function("postgres.version", connecting!("runas=None"), |context, arguments| {
            let row = server(&arguments)?.row(&for_real(context), "SHOW server_version")?;
            Ok(row.and_then(|mut row| row.remove("server_version")).into())
        }),
    ],
    states: &[
        of_server::<database::Absent>("postgres_database.absent"),
        of_server::<database::Present>("postgres_database.present"),
        of_server::<extension::Absent>("postgres_extension.absent"),
        of_server::<extension::Present>("postgres_extension.present"),
        of_server::<role::Absent>("postgres_group.absent"),
        of_server::<role::Present<false>>("postgres_group.present"),
        of_server::<Privileges<false>>("postgres_privileges.absent"),
        of_server::<Privileges<true>>("postgres_privileges.present"),
        of_server::<role::Absent>("postgres_user.absent"),
        of_server::<role::Present<true>>("postgres_user.present"),
    ],
    ..Module::EMPTY
};

const fn function(name: &'static str, signature: &'static str, run: OnTarget) -> Function {
    command(name, signature, run).reading(SETTINGS)
}

const fn of_server<S: State>(name: &'static str) -> StateFunction {
    state::<S>(name).asking(SETTINGS)
}

/// A function's arguments, by the names that the states give them.
fn for_state(arguments: &Bound) -> Map {
    arguments.renamed(&[
        ("user", "db_user"),
        ("host", "db_host"),
        ("port", "db_port"),
        ("password", "db_password"),
        ("runas", "user"),
        ("username", "name"),
        ("rolepassword", "password"),
    ])
}

fn server(arguments: &Bound) -> Result<Server> {
    Server::read(&for_state(arguments))
}

/// The context of a function, for which a server that is down is an error even during a preview.
fn for_real<'a>(context: &Context<'a>) -> Context<'a> {
    Context { is_preview: false, ..context.clone() }
}

fn has_database(context: &Context, arguments: &Bound) -> Result<bool> {
    Ok(database::list(&for_real(context), &server(arguments)?)?.contains(arguments.text("name")?))
}

fn has_role(context: &Context, arguments: &Bound, key: &str) -> Result<bool> {
    role::exists(&for_real(context), &server(arguments)?, arguments.text(key)?)
}

/// Carries out a state, and says whether it changed anything.
fn change<S: State>(context: &Context, arguments: Bound) -> Result<Returned> {
    Ok((!apply_now::<S>(context, for_state(&arguments))?.is_empty()).into())
}
