//! The grains for names, addresses, gateways and name servers.

use std::collections::BTreeSet;
use std::net::{IpAddr, Ipv4Addr, Ipv6Addr};

use hostctl_value::{Map, Value, map};

use super::query::{ask, read};
use crate::network::{addresses, hostname, sorted};

type Family = fn(&IpAddr) -> bool;

pub fn grains() -> Map {
    // Unlike /sys, this follows the process into a network namespace.
    let devices = read("/proc/net/dev").unwrap_or_default();
    let interfaces: Vec<&str> =
        devices.lines().filter_map(|line| Some(line.split_once(':')?.0.trim())).collect();
    let addresses = addresses();
    let own = || addresses.iter().map(|(_, address)| *address);
    let mut grains = map! { "localhost" => hostname() };
    for (grain, has_family) in [
        ("ip_interfaces", (|_| true) as Family),
        ("ip4_interfaces", IpAddr::is_ipv4),
        ("ip6_interfaces", IpAddr::is_ipv6),
    ] {
        let of = |interface: &str| {
            // `eth0:1` labels a further address of `eth0`.
            let held = addresses.iter().filter(|(label, address)| {
                label.split(':').next() == Some(interface) && has_family(address)
            });
            held.map(|(_, address)| address.to_string()).collect::<Value>()
        };
        grains.insert(
            grain,
            interfaces.iter().map(|interface| (*interface, of(interface))).collect::<Map>(),
        );
    }
    let hardware = interfaces
        .iter()
        .filter_map(|name| Some((*name, read(format!("/sys/class/net/{name}/address"))?)));
    let (gateway4, gateway6) = gateways();
    let resolv_conf = read("/run/systemd/resolve/resolv.conf").or_else(|| read("/etc/resolv.conf"));
    grains.extend(map! {
        "hwaddr_interfaces" => hardware.collect::<Map>(),
        "ipv4" => sorted(own().filter(IpAddr::is_ipv4)),
        "ipv6" => sorted(own().filter(IpAddr::is_ipv6)),
        "ip_gw" => gateway4.is_truthy() || gateway6.is_truthy(),
        "ip4_gw" => gateway4,
        "ip6_gw" => gateway6,
        "dns" => resolver(&resolv_conf.unwrap_or_default()),
    });
    grains
}

fn column(table: &str, index: usize) -> impl Iterator<Item = &str> {
    table.lines().filter_map(move |line| line.split_whitespace().nth(index))
}

/// The grains that come from resolving the host name: `fqdn`, `host`, `domain` and the addresses.
pub fn names() -> Map {
    let short = hostname();
    // musl's `getent` does not know `--`, so a name that looks like a flag is not passed.
    let found = (!short.starts_with('-')).then(|| ask("getent", &["ahosts", &short]));
    let found = found.flatten().unwrap_or_default();
    let full = column(&found, 2).next().unwrap_or(&short);
    let (host, domain) = full.split_once('.').unwrap_or((full, ""));
    let resolved = || column(&found, 0).filter_map(|address| address.parse().ok());
    map! {
        "fqdn" => full,
        "host" => host,
        "domain" => domain,
        "fqdn_ip4" => sorted(resolved().filter(IpAddr::is_ipv4)),
        "fqdn_ip6" => sorted(resolved().filter(IpAddr::is_ipv6)),
    }
}

/// The `fqdns` grain: the names of the machine's addresses, other than loopback ones.
pub fn reverse_names() -> Value {
    let outward = addresses().into_iter().filter(|(_, address)| !address.is_loopback());
    let addresses: Vec<String> = outward.map(|(_, address)| address.to_string()).collect();
    let arguments: Vec<&str> =
        ["hosts"].into_iter().chain(addresses.iter().map(String::as_str)).collect();
    let found =
        (!addresses.is_empty()).then(|| ask("getent", &arguments)).flatten().unwrap_or_default();
    column(&found, 1).collect::<BTreeSet<_>>().into_iter().collect()
}

/// The `ip4_gw` and `ip6_gw` grains. Each is an address, true for a default route without one, or
/// false.
fn gateways() -> (Value, Value) {
    let gateway =
        |table: &str, is_default: fn(&[&str]) -> bool, address: fn(&[&str]) -> Option<IpAddr>| {
            let table = read(table).unwrap_or_default();
            let route = table
                .lines()
                .map(|line| line.split_whitespace().collect::<Vec<_>>())
                .find(|row| row.len() >= 10 && is_default(row));
            route.map_or(false.into(), |row| {
                address(&row)
                    .filter(|via| !via.is_unspecified())
                    .map_or(true.into(), |via| via.to_string().into())
            })
        };
    (
        gateway(
            "/proc/net/route",
            |row| row[1] == "00000000" && row[7] == "00000000",
            |row| Some(Ipv4Addr::from(u32::from_str_radix(row[2], 16).ok()?.to_ne_bytes()).into()),
        ),
        gateway(
            "/proc/net/ipv6_route",
            |row| row[1] == "00" && row[9] != "lo",
            |row| Some(Ipv6Addr::from(u128::from_str_radix(row[4], 16).ok()?).into()),
        ),
    )
}

fn resolver(configuration: &str) -> Map {
    let lines = |keyword: &'static str| {
        let lines = configuration
            .lines()
            .map(|line| line.split(['#', ';']).next().unwrap_or(line).split_whitespace());
        lines.filter_map(move |mut words| {
            (words.next() == Some(keyword)).then(|| words.collect::<Vec<_>>())
        })
    };
    let servers = |has_family: Family| {
        lines("nameserver")
            .flatten()
            .filter(|server| server.parse().is_ok_and(|address| has_family(&address)))
            .collect::<Value>()
    };
    map! {
        "nameservers" => servers(|_| true),
        "ip4_nameservers" => servers(IpAddr::is_ipv4),
        "ip6_nameservers" => servers(IpAddr::is_ipv6),
        "sortlist" => lines("sortlist").flatten().collect::<Value>(),
        "domain" => lines("domain").flatten().last().unwrap_or_default(),
        "search" => lines("search").next_back().unwrap_or_default(),
        "options" => lines("options").flatten().collect::<Value>(),
    }
}
