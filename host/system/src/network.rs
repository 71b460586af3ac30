//! The machine's name and addresses.

use std::collections::BTreeSet;
use std::net::{IpAddr, SocketAddr, TcpStream, ToSocketAddrs};

use hostctl_value::Value;

pub fn hostname() -> String {
    rustix::system::uname().nodename().to_string_lossy().into()
}

/// One address of an interface.
pub struct Address {
    /// The interface's name, with a label after a colon if the address has one.
    pub label: String,
    pub ip: IpAddr,
    pub netmask: IpAddr,
    pub prefix: u8,
    pub broadcast: Option<IpAddr>,
}

/// Each address in full, in the kernel's order.
pub fn assigned() -> Vec<Address> {
    let describe = |interface: if_addrs::Interface| {
        let (netmask, prefix, broadcast) = match &interface.addr {
            if_addrs::IfAddr::V4(own) => {
                (own.netmask.into(), own.prefixlen, own.broadcast.map(IpAddr::from))
            }
            if_addrs::IfAddr::V6(own) => (own.netmask.into(), own.prefixlen, None),
        };
        Address { ip: interface.ip(), label: interface.name, netmask, prefix, broadcast }
    };
    if_addrs::get_if_addrs().unwrap_or_default().into_iter().map(describe).collect()
}

/// The addresses of a host, each with this port.
pub fn resolve(host: &str, port: u16) -> std::io::Result<Vec<SocketAddr>> {
    Ok((host, port).to_socket_addrs()?.collect())
}

/// Whether a TCP connection is accepted in time.
pub fn accepts(address: &SocketAddr, timeout: std::time::Duration) -> bool {
    TcpStream::connect_timeout(address, timeout).is_ok()
}

/// Each address with its interface, in the kernel's order.
pub fn addresses() -> Vec<(String, IpAddr)> {
    assigned().into_iter().map(|address| (address.label, address.ip)).collect()
}

/// The addresses as a list of strings, in order and each once.
pub fn sorted(addresses: impl Iterator<Item = IpAddr>) -> Value {
    addresses.collect::<BTreeSet<_>>().iter().map(IpAddr::to_string).collect()
}
