//! The machine's interfaces and its default routes.

use std::collections::BTreeSet;
use std::net::{IpAddr, Ipv4Addr, Ipv6Addr};

use hostctl_lowstate::{Result, Returned, failure};
use hostctl_system::files::to_text;
use hostctl_system::network::{Address, assigned};
use hostctl_value::{Map, Value, map};

use crate::context::Context;
use crate::signature::Bound;

/// The bit of an interface's flags that says it is up.
const UP: u32 = 1;

fn read(context: &Context, path: &str) -> String {
    to_text(&context.files().read(path).unwrap_or_default()).trim_end().into()
}

fn describe(Address { label, ip, netmask, prefix, broadcast }: &Address) -> Map {
    let IpAddr::V6(ip) = ip else {
        let broadcast =
            broadcast.filter(|_| !ip.is_loopback()).map(|broadcast| broadcast.to_string());
        return map! { "address" => ip.to_string(), "netmask" => netmask.to_string(), "broadcast" => broadcast, "label" => label };
    };
    let scope = if ip.is_loopback() {
        "host"
    } else if ip.is_unicast_link_local() {
        "link"
    } else {
        "global"
    };
    map! { "address" => ip.to_string(), "prefixlen" => prefix.to_string(), "scope" => scope }
}

/// Each interface by name, as `network.interfaces` gives them.
pub fn all(context: &Context) -> Map {
    let (devices, addresses) = (read(context, "/proc/net/dev"), assigned());
    let interface = |name: &str| {
        let detail = |file| read(context, &format!("/sys/class/net/{name}/{file}"));
        let flags =
            u32::from_str_radix(detail("flags").trim_start_matches("0x"), 16).unwrap_or_default();
        let mut fields = map! { "up" => flags & UP != 0, "hwaddr" => detail("address") };
        for (key, is_ipv4) in [("inet", true), ("inet6", false)] {
            let own = addresses.iter().filter(|each| {
                each.label.split(':').next() == Some(name) && each.ip.is_ipv4() == is_ipv4
            });
            fields.extend(
                Some((key, Value::from_iter(own.map(describe)))).filter(|(_, own)| own.is_truthy()),
            );
        }
        (name.to_owned(), fields)
    };
    devices.lines().filter_map(|line| Some(interface(line.split_once(':')?.0.trim()))).collect()
}

/// One field of the interface `iface`.
pub fn part(context: &Context, arguments: Bound, key: &str) -> Result<Returned> {
    let name = arguments.text("iface")?;
    let interface =
        all(context).remove(name).ok_or_else(|| failure!("there is no interface '{name}'"))?;
    Ok(interface.get(key).cloned().unwrap_or("".into()).into())
}

pub fn subnets(arguments: Bound, has_family: fn(&IpAddr) -> bool) -> Result<Returned> {
    let wanted: Vec<String> = crate::arguments::take(&arguments.named, &["interfaces"], None)?;
    let own = assigned().into_iter().filter(|each| {
        has_family(&each.ip)
            && !each.ip.is_loopback()
            && (wanted.is_empty() || wanted.contains(&each.label))
    });
    let networks = own.filter_map(|each| {
        hostctl_data::network::interface(&format!("{}/{}", each.ip, each.prefix))
    });
    Ok(Value::from_iter(
        BTreeSet::from_iter(networks.map(|each| each.trunc())).iter().map(ToString::to_string),
    )
    .into())
}

pub fn default_route(context: &Context, arguments: Bound) -> Result<Returned> {
    let route = |family, destination, netmask, gateway: IpAddr, interface: &str| {
        let flags = if gateway.is_unspecified() { "U" } else { "UG" };
        map! {
            "addr_family" => family, "destination" => destination, "gateway" => gateway.to_string(),
            "netmask" => netmask, "flags" => flags, "interface" => interface,
        }
    };
    let parse = |line: &str| match Vec::from_iter(line.split_whitespace())[..] {
        [interface, "00000000", via, _, _, _, _, "00000000", ..] => {
            let via = Ipv4Addr::from(u32::from_str_radix(via, 16).ok()?.to_ne_bytes());
            Some(route("inet", "0.0.0.0", "0.0.0.0", via.into(), interface))
        }
        [_, "00", _, _, via, _, _, _, _, interface] if interface != "lo" => Some(route(
            "inet6",
            "::",
            "",
            Ipv6Addr::from(u128::from_str_radix(via, 16).ok()?).into(),
            interface,
        )),
        _ => None,
    };
    let tables = ["/proc/net/route", "/proc/net/ipv6_route"].map(|path| read(context, path));
    let routes = tables.iter().flat_map(|table| table.lines()).filter_map(parse);
    let is_wanted = |route: &Map| {
        !arguments.flag("family") || route.get("addr_family") == Some(&arguments["family"])
    };
    Ok(Value::from_iter(routes.filter(is_wanted)).into())
}
