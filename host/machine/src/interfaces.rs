//! The machine's name and addresses.

use std::collections::BTreeSet;
use std::net::IpAddr;

use hostctl_data::{glob, network};
use hostctl_value::Value;

use crate::call::text;
use crate::{Arguments, CallError};

pub fn hostname() -> String {
    rustix::system::uname().nodename().to_string_lossy().into()
}

/// Each address with its interface, in the kernel's order.
pub fn addresses() -> Vec<(String, IpAddr)> {
    if_addrs::get_if_addrs()
        .unwrap_or_default()
        .iter()
        .map(|interface| (interface.name.clone(), interface.ip()))
        .collect()
}

pub fn sorted(addresses: impl Iterator<Item = IpAddr>) -> Value {
    addresses.collect::<BTreeSet<_>>().iter().map(IpAddr::to_string).collect()
}

pub fn select(arguments: Arguments, has_family: fn(&IpAddr) -> bool) -> Result<Value, CallError> {
    let [wanted, with_loopback, cidr] =
        arguments.bind(["interface?", "include_loopback?", "cidr?"])?;
    let patterns = wanted.one_or_many().iter().map(Value::to_string).collect::<Vec<_>>().join(",");
    let parse = |cidr| {
        network::network(text(cidr)?).ok_or_else(|| CallError::other("'cidr' is not a network"))
    };
    let within = cidr.is_truthy().then(|| parse(&cidr)).transpose()?;
    let selected = addresses().into_iter().filter(|(interface, address)| {
        has_family(address)
            && (wanted.is_null()
                || patterns.split(',').any(|pattern| glob::matches(pattern.trim(), interface)))
            && (with_loopback.is_truthy() || !address.is_loopback())
            && within.is_none_or(|within| within.contains(address))
    });
    Ok(sorted(selected.map(|(_, address)| address)))
}
