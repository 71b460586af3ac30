//! The execution functions of `user`.

use std::collections::BTreeSet;

use hostctl_lowstate::{Result, Returned};
use hostctl_system::accounts::{AccountEntry, own_uid};
use hostctl_value::{Map, Value, map};

use crate::context::Context;
use crate::signature::Bound;

fn named(context: &Context, arguments: &Bound) -> Result<Option<AccountEntry>> {
    context.accounts().named("passwd", arguments.text("name")?)
}

fn sorted_names<'a>(entries: impl Iterator<Item = &'a AccountEntry>) -> Value {
    entries.map(|entry| entry.field(0)).collect::<BTreeSet<_>>().into_iter().collect()
}

/// The user's primary group, and those that list it as a member.
fn groups_of(context: &Context, user: &AccountEntry) -> Result<Value> {
    let groups = context.accounts().entries("group", &[])?;
    Ok(sorted_names(groups.iter().filter(|group| {
        group.field(2) == user.field(3) || group.members().any(|member| member == user.field(0))
    })))
}

pub fn info(context: &Context, arguments: Bound) -> Result<Returned> {
    let user = named(context, &arguments)?.map(|user| describe(context, &user));
    Ok(user.transpose()?.unwrap_or_default().into())
}

pub fn getent(context: &Context, _: Bound) -> Result<Returned> {
    let all = context.accounts().entries("passwd", &[])?;
    Ok(all.iter().map(|user| describe(context, user)).collect::<Result<Value>>()?.into())
}

pub fn describe(context: &Context, user: &AccountEntry) -> Result<Map> {
    let mut info = map! {
        "gid" => user.number(3),
        "groups" => groups_of(context, user)?,
        "home" => user.field(5),
        "name" => user.field(0),
        "passwd" => user.field(1),
        "shell" => user.field(6),
        "uid" => user.number(2),
    };
    let details = user.field(4).splitn(5, ',').chain(std::iter::repeat(""));
    info.extend(
        ["fullname", "roomnumber", "workphone", "homephone", "other"].into_iter().zip(details),
    );
    Ok(info)
}

pub fn list_groups(context: &Context, arguments: Bound) -> Result<Returned> {
    let user = named(context, &arguments)?;
    user.map_or(Ok(Value::List(vec![])), |user| groups_of(context, &user)).map(Returned::from)
}

pub fn list_users(context: &Context, _: Bound) -> Result<Returned> {
    Ok(sorted_names(context.accounts().entries("passwd", &[])?.iter()).into())
}

/// The function `user.primary_group`. As in Salt, an unknown user gives the complaint of `id`, and
/// formulas compare against that.
pub fn primary_group(context: &Context, arguments: Bound) -> Result<Returned> {
    let found = context.program("id").args(["-g", "-n", "--", arguments.text("name")?]).run()?;
    Ok((found.stdout + &found.stderr).trim_end().into())
}

pub fn get_uid(context: &Context, arguments: Bound) -> Result<Returned> {
    if arguments["name"].is_null() {
        return Ok(own_uid().into());
    }
    Ok(named(context, &arguments)?.and_then(|user| user.number(2)).into())
}
