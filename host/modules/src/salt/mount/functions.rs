//! The execution functions of `mount`.

use std::path::PathBuf;

use hostctl_lowstate::{Result, Returned};
use hostctl_value::{Map, Value, map};

use super::active::{self, Active, Mounting};
use super::fstab::{Entry, Field, Table};
use crate::arguments::{Arguments, Commas, Filled, Line, Word};
use crate::context::Context;
use crate::signature::Bound;

/// As in Salt, a program that fails gives its complaint in place of `true`.
fn true_or_complaint(done: Result) -> Result<Returned> {
    Ok(done.map_or_else(|failure| failure.message.into(), |()| true.into()))
}

fn options(arguments: &Bound) -> Result<Vec<String>> {
    Ok(arguments.get::<Commas<Line>>("opts")?.0.iter().map(Line::to_string).collect())
}

pub fn active(context: &Context, _: Bound) -> Result<Returned> {
    let describe = |mount: Active| {
        let origin = mount.origin(context);
        let Active { point, device, kind, mut options, shared_options } = mount;
        options.extend(shared_options.into_iter().skip(1));
        let fields = map! { "device" => device, "alt_device" => origin, "fstype" => kind, "opts" => options };
        (point, fields)
    };
    Ok(active::all(context)?.into_iter().map(describe).collect::<Map>().into())
}

pub fn is_mounted(context: &Context, arguments: Bound) -> Result<Returned> {
    Ok(active::at(context, arguments.text("name")?.as_ref())?.is_some().into())
}

pub fn fstab(context: &Context, arguments: Bound) -> Result<Returned> {
    let mut all = Map::new();
    for Entry([device, mut point, kind, options, dump, pass]) in
        Table::read(&arguments.named)?.entries(context)?
    {
        while all.contains(&point) {
            point.push('_');
        }
        let options: Value = options.split(',').collect();
        all.insert(point, map! {
            "device" => device, "fstype" => kind, "opts" => options, "dump" => dump, "pass" => pass,
        });
    }
    Ok(all.into())
}

pub fn set_fstab(context: &Context, arguments: Bound) -> Result<Returned> {
    let (point, device) = (arguments.get::<Line>("name")?, arguments.get::<Line>("device")?);
    let numbers = [arguments.get("dump")?, arguments.get("pass_num")?];
    let kind = arguments.get::<Word>("fstype")?;
    let entry = Entry::new(&device, point.0.as_ref(), &kind, &options(&arguments)?, numbers);
    let table = Table::read(&arguments.named)?;
    let edit = table.with(context, &entry, &arguments.get::<Vec<Field>>("match_on")?)?;
    let Some(edit) = edit.filter(|edit| edit.is_new || !arguments.flag("not_change")) else {
        return Ok("present".into());
    };
    let word = if edit.is_new { "new" } else { "change" };
    if !arguments.flag("test") {
        table.store(context, edit)?;
    }
    Ok(word.into())
}

pub fn rm_fstab(context: &Context, arguments: Bound) -> Result<Returned> {
    let (table, device) = (Table::read(&arguments.named)?, arguments["device"].as_str());
    let edit = table.without(context, arguments.text("name")?.as_ref(), device)?;
    edit.map_or(Ok(()), |edit| table.store(context, edit)).map(|()| true.into())
}

/// The function `mount.mount`, or with `again` the function `mount.remount`.
pub fn mount(context: &Context, arguments: Bound, again: bool) -> Result<Returned> {
    let (point, user) = (arguments.get::<PathBuf>("name")?, arguments["user"].as_str());
    let device = arguments.get::<Option<Filled<Line>>>("device")?;
    let mounting = Mounting {
        point: &point,
        device: device.as_deref().unwrap_or_default(),
        kind: arguments.text("fstype")?,
        options: options(&arguments)?,
        user,
    };
    if arguments.flag("mkmnt") {
        mounting.make_point(context)?;
    }
    true_or_complaint(match device {
        Some(_) => mounting.mount(context, again && active::at(context, &point)?.is_some()),
        None => context.program("mount").run_by(user).arg(&point).finish(),
    })
}

pub fn umount(context: &Context, arguments: Bound) -> Result<Returned> {
    let point = arguments.get::<PathBuf>("name")?;
    if active::at(context, &point)?.is_none() {
        return Ok(format!("Nothing is mounted at {}", point.display()).into());
    }
    let what = arguments["device"].as_str().map_or(point, PathBuf::from);
    let (user, is_lazy) = (arguments["user"].as_str(), arguments.flag("lazy"));
    true_or_complaint(active::unmount(context, &what, user, is_lazy))
}

pub fn swapon(context: &Context, arguments: Bound) -> Result<Returned> {
    let name = arguments.text("name")?;
    let is_new = !active::swaps(context)?.contains(name);
    if is_new {
        let priority = arguments.get::<Option<i64>>("priority")?;
        context.program("swapon").option("-p", priority).args(["--", name]).finish()?;
    }
    Ok(map! { "new" => is_new, "stats" => active::swaps(context)?.remove(name) }.into())
}

pub fn swapoff(context: &Context, arguments: Bound) -> Result<Returned> {
    let name = arguments.text("name")?;
    let off = || context.program("swapoff").args(["--", name]).succeeds();
    Ok(active::swaps(context)?.contains(name).then(off).transpose()?.into())
}
