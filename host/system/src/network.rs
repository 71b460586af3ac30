//! The machine's name and addresses.

use std::collections::BTreeSet;
use std::net::IpAddr;

use hostctl_value::Value;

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

/// The addresses as a list of strings, in order and each once.
pub fn sorted(addresses: impl Iterator<Item = IpAddr>) -> Value {
    addresses.collect::<BTreeSet<_>>().iter().map(IpAddr::to_string).collect()
}
