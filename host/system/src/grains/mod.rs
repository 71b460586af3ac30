//! Detects the grains of a Linux machine. A grain that cannot be found is left out, as in Salt.

mod hardware;
mod network;
mod os;
mod process;
mod query;
mod virtualization;

use hostctl_value::{Map, Value, map};
use sha2::{Digest, Sha256};

/// The release of Salt whose behaviour hostctl has.
pub const SALT_VERSION: &str = "3008.4";

/// The grains that take a program, a name server or the time zone database to find.
pub const SLOW_GRAINS: [&str; 12] = [
    "domain",
    "fqdn",
    "fqdn_ip4",
    "fqdn_ip6",
    "fqdns",
    "groupname",
    "host",
    "locale_info",
    "osarch",
    "selinux",
    "systemd",
    "username",
];

/// Detects the grains that are not among [`SLOW_GRAINS`].
pub fn quick_grains(id: &str, opts: &Map) -> Map {
    let low_bytes = Sha256::digest(id).last_chunk().copied().unwrap_or_default();
    let mut grains = map! {
        "id" => id,
        "server_id" => u32::from_be_bytes(low_bytes) & 0x7fff_ffff,
        "master" => opts.get("master").cloned(),
    };
    for detect in
        [os::grains, network::grains, hardware::grains, virtualization::grains, process::grains]
    {
        grains.extend(detect());
    }
    grains
}

/// Detects the grains that [`SLOW_GRAINS`] names.
pub fn slow_grains(opts: &Map) -> Map {
    let with_fqdns = opts.get("enable_fqdns_grains").is_none_or(Value::is_truthy);
    let mut grains = network::names();
    grains.insert("fqdns", if with_fqdns { network::reverse_names() } else { Value::List(vec![]) });
    grains.insert("locale_info", process::locale());
    grains.extend(os::software().into_iter().chain(process::owner()));
    grains
}

/// The machine's fully qualified name, which is the id of a minion that is given none.
pub fn fqdn() -> String {
    network::names().text("fqdn").unwrap_or_default().into()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_slow_grain_is_declared() {
        let found = slow_grains(&map! { "enable_fqdns_grains" => false });
        assert!(found.contains("fqdn"));
        assert!(found.keys().all(|name| SLOW_GRAINS.contains(&&*name.to_string())), "{found:?}");
    }
}
