//! Addresses and networks, written as Python's `ipaddress` accepts them.

use std::net::IpAddr;

pub use ipnet::IpNet;

/// An address with an optional prefix length or IPv4 mask. The address keeps its host bits.
pub fn interface(text: &str) -> Option<IpNet> {
    let Some((address, mask)) = text.split_once('/') else {
        return text.parse::<IpAddr>().ok().map(IpNet::from);
    };
    let address: IpAddr = address.parse().ok()?;
    match mask.parse::<std::net::Ipv4Addr>() {
        Ok(mask) if address.is_ipv4() => {
            let length =
                ipnet::ipv4_mask_to_prefix(mask).or_else(|_| ipnet::ipv4_mask_to_prefix(!mask));
            IpNet::new(address, length.ok()?).ok()
        }
        _ => IpNet::new(address, mask.parse().ok().filter(|_| !mask.starts_with('+'))?).ok(),
    }
}

/// Like [`interface`], but no host bit may be set.
pub fn network(text: &str) -> Option<IpNet> {
    interface(text).filter(|network| network.addr() == network.network())
}
