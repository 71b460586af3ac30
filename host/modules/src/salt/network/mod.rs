//! The `network` module.

use std::net::IpAddr;

use hostctl_data::glob;
use hostctl_lowstate::{Result, Returned, failure};
use hostctl_system::network;
use hostctl_value::Value;

use crate::function::{in_guest, probe};
use crate::module::Module;
use crate::signature::Bound;

pub const MODULE: Module = Module {
    functions: &[
        in_guest("network.calc_net", "ip_addr, netmask=None"),
        in_guest("network.convert_cidr", "cidr"),
        in_guest("network.ip_in_subnet", "ip_addr, cidr"),
        in_guest("network.is_loopback", "ip_addr"),
        in_guest("network.is_private", "ip_addr"),
        in_guest("network.reverse_ip", "ip_addr"),
        probe("network.get_hostname", "", |_, _| Ok(network::hostname().into())),
        probe("network.ip_addrs", ADDRESSES, |_, arguments| addresses(arguments, IpAddr::is_ipv4)),
        probe("network.ip_addrs6", ADDRESSES, |_, arguments| addresses(arguments, IpAddr::is_ipv6)),
    ],
    ..Module::EMPTY
};

const ADDRESSES: &str = "interface=None, include_loopback=False, cidr=None";

fn addresses(arguments: Bound, has_family: fn(&IpAddr) -> bool) -> Result<Returned> {
    let wanted = &arguments["interface"];
    let patterns = wanted.one_or_many().iter().map(Value::to_string).collect::<Vec<_>>().join(",");
    let parse = || {
        hostctl_data::network::network(arguments.text("cidr")?)
            .ok_or_else(|| failure!("'cidr' is not a network"))
    };
    let within = arguments.flag("cidr").then(parse).transpose()?;
    let selected = network::addresses().into_iter().filter(|(interface, address)| {
        has_family(address)
            && (wanted.is_null()
                || patterns.split(',').any(|pattern| glob::matches(pattern.trim(), interface)))
            && (arguments.flag("include_loopback") || !address.is_loopback())
            && within.is_none_or(|within| within.contains(address))
    });
    Ok(network::sorted(selected.map(|(_, address)| address)).into())
}
