//! The functions that reach other machines.

use std::net::IpAddr;

use hostctl_lowstate::{Result, Returned, fail, failure};
use hostctl_system::network;
use hostctl_value::{Value, map};

use crate::arguments::{Filled, Word};
use crate::context::Context;
use crate::signature::Bound;

fn port(arguments: &Bound) -> Result<u16> {
    arguments.get::<u32>("port")?.try_into().map_err(|_| failure!("'port' is too large"))
}

pub fn connect(_: &Context, arguments: Bound) -> Result<Returned> {
    let (host, port) = (arguments.text("host")?, port(&arguments)?);
    let first = network::resolve(host, port).unwrap_or_default().into_iter().next();
    let timeout = arguments.get("timeout")?;
    let (result, what) = match first {
        Some(address) if network::accepts(&address, timeout) => (true, "accepts a connection"),
        Some(_) => (false, "accepts no connection"),
        None => (false, "has no address to try"),
    };
    Ok(map! { "result" => result, "comment" => format!("{host} {what} on port {port}") }.into())
}

pub fn ping(context: &Context, arguments: Bound) -> Result<Returned> {
    let seconds = arguments.get::<Option<Filled<u32>>>("timeout")?.map(|seconds| seconds.0);
    let mut ping = context.program("ping").option("-W", seconds).args([
        "-c",
        "4",
        &arguments.get::<Word>("host")?,
    ]);
    ping.stderr_to_stdout = true;
    let done = ping.run()?;
    Ok(if arguments.flag("return_boolean") {
        (done.status == 0).into()
    } else {
        done.stdout.trim_end().into()
    })
}

/// The addresses of a host in one family. There are none if it is not known.
pub fn resolve(arguments: Bound, has_family: fn(&IpAddr) -> bool) -> Result<Returned> {
    let all = network::resolve(arguments.text("host")?, 0).unwrap_or_default();
    let own: indexmap::IndexSet<_> =
        all.iter().map(|address| address.ip()).filter(has_family).collect();
    Ok(Value::from_iter(own.iter().map(IpAddr::to_string)).into())
}

/// The filter `dns_check`: an address of a host, of the family that `ipv6` asks for if it does.
pub fn dns_check(_: &Context, arguments: Bound) -> Result<Returned> {
    let (host, family) = (arguments.text("addr")?, &arguments["ipv6"]);
    let all =
        network::resolve(host.trim_matches(['[', ']']), port(&arguments)?).unwrap_or_default();
    match all
        .iter()
        .map(|address| address.ip())
        .find(|ip| family.is_null() || ip.is_ipv6() == family.is_truthy())
    {
        Some(IpAddr::V6(ip)) => Ok(format!("[{ip}]").into()),
        Some(ip) => Ok(ip.to_string().into()),
        None => fail!("{host} has no address"),
    }
}
