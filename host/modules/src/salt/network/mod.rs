//! The `network` and `dnsutil` modules.

mod interfaces;
mod reaching;

use std::net::IpAddr;

use hostctl_data::glob;
use hostctl_lowstate::{Call, Result, Returned, failure};
use hostctl_system::network;
use hostctl_value::{Map, Value};

use crate::function::{command, in_guest, probe, pure};

use crate::module::Module;
use crate::signature::{Bound, Signature};

pub const MODULE: Module = Module {
    functions: &[
        command("network.connect", "host, port=None, *, proto='tcp', timeout=5", reaching::connect)
            .refusing("proto"),
        probe("network.default_route", "family=None", interfaces::default_route),
        probe("network.get_fqdn", "", |_, _| Ok(hostctl_system::fqdn().into())),
        probe("network.hw_addr", "iface", |context, arguments| {
            interfaces::part(context, arguments, "hwaddr")
        }),
        probe("network.hwaddr", "iface", |context, arguments| {
            interfaces::part(context, arguments, "hwaddr")
        }),
        probe("network.in_subnet", "cidr", |_, arguments| {
            let within = hostctl_data::network::network(arguments.text("cidr")?);
            let is_in = |(_, address): &(String, IpAddr)| {
                !address.is_loopback() && within.is_some_and(|within| within.contains(address))
            };
            Ok(network::addresses().iter().any(is_in).into())
        }),
        probe("network.interface", "iface", |context, arguments| {
            interfaces::part(context, arguments, "inet")
        }),
        probe("network.interface_ip", "iface", |context, arguments| {
            let all = interfaces::part(context, arguments, "inet")?.value;
            Ok(all
                .one_or_many()
                .first()
                .and_then(|first| first.get("address"))
                .cloned()
                .unwrap_or("".into())
                .into())
        }),
        probe("network.interfaces", "", |context, _| Ok(interfaces::all(context).into())),
        probe("network.ipaddrs", ADDRESSES, |_, arguments| {
            addresses(arguments, IpAddr::is_ipv4, network::addresses())
        }),
        probe("network.ipaddrs6", ADDRESSES, |_, arguments| {
            addresses(arguments, IpAddr::is_ipv6, network::addresses())
        }),
        command("network.ping", "host, timeout=False, return_boolean=False", reaching::ping),
        probe("network.subnets", "interfaces=None", |_, arguments| {
            interfaces::subnets(arguments, IpAddr::is_ipv4)
        }),
        probe("network.subnets6", "", |_, arguments| {
            interfaces::subnets(arguments, IpAddr::is_ipv6)
        }),
        command("dnsutil.A", "host, nameserver=None", |_, arguments| {
            reaching::resolve(arguments, IpAddr::is_ipv4)
        })
        .refusing("nameserver"),
        command("dnsutil.AAAA", "host, nameserver=None", |_, arguments| {
            reaching::resolve(arguments, IpAddr::is_ipv6)
        })
        .refusing("nameserver"),
        pure("dnsutil.check_ip", "ip_addr", |_, arguments| {
            Ok(arguments["ip_addr"]
                .as_str()
                .and_then(hostctl_data::network::interface)
                .is_some()
                .into())
        }),
        command("|dns_check", "addr, port, safe=False, ipv6=None", reaching::dns_check),
        in_guest("network.calc_net", "ip_addr, netmask=None"),
        in_guest("network.convert_cidr", "cidr"),
        in_guest("network.ip_in_subnet", "ip_addr, cidr"),
        in_guest("network.is_loopback", "ip_addr"),
        in_guest("network.is_private", "ip_addr"),
        in_guest("network.reverse_ip", "ip_addr"),
        probe("network.get_hostname", "", |_, _| Ok(network::hostname().into())),
        probe("network.ip_addrs", ADDRESSES, |_, arguments| {
            addresses(arguments, IpAddr::is_ipv4, network::addresses())
        }),
        probe("network.ip_addrs6", ADDRESSES, |_, arguments| {
            addresses(arguments, IpAddr::is_ipv6, network::addresses())
        }),
    ],
    ..Module::EMPTY
};

const ADDRESSES: &str = "interface=None, include_loopback=False, cidr=None";

/// What a call for a machine's addresses would give, if its grains tell.
pub fn answer_from_grains(call: &Call, grains: &Map) -> Option<Value> {
    let (has_family, by_interface, flat): (fn(&IpAddr) -> bool, _, _) = match &*call.function {
        "network.ip_addrs" | "network.ipaddrs" => (IpAddr::is_ipv4, "ip4_interfaces", "ipv4"),
        "network.ip_addrs6" | "network.ipaddrs6" => (IpAddr::is_ipv6, "ip6_interfaces", "ipv6"),
        _ => return None,
    };
    let signature = Signature { text: ADDRESSES, unsupported: "" };
    let arguments = signature.bind(call.positional.clone(), call.keywords.clone()).ok()?;
    let interfaces = match grains.get(by_interface).and_then(Value::as_map) {
        Some(interfaces) => interfaces.clone(),
        None if arguments["interface"].is_null() => {
            Map::from_iter([("", grains.get(flat)?.clone())])
        }
        None => return None,
    };
    let all = interfaces.iter().flat_map(|(interface, listed)| {
        let parsed = listed.one_or_many().iter().filter_map(|text| text.as_str()?.parse().ok());
        parsed.map(|address| (interface.to_string(), address))
    });
    Some(addresses(arguments, has_family, all.collect()).ok()?.value)
}

/// Chooses among `all` the addresses of a machine, each with its interface.
fn addresses(
    arguments: Bound,
    has_family: fn(&IpAddr) -> bool,
    all: Vec<(String, IpAddr)>,
) -> Result<Returned> {
    let wanted = &arguments["interface"];
    let patterns = wanted.one_or_many().iter().map(Value::to_string).collect::<Vec<_>>().join(",");
    let parse = || {
        hostctl_data::network::network(arguments.text("cidr")?)
            .ok_or_else(|| failure!("'cidr' is not a network"))
    };
    let within = arguments.flag("cidr").then(parse).transpose()?;
    let selected = all.into_iter().filter(|(interface, address)| {
        has_family(address)
            && (wanted.is_null()
                || patterns.split(',').any(|pattern| glob::matches(pattern.trim(), interface)))
            && (arguments.flag("include_loopback") || !address.is_loopback())
            && within.is_none_or(|within| within.contains(address))
    });
    Ok(network::sorted(selected.map(|(_, address)| address)).into())
}
