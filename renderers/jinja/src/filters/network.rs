//! IP addresses and networks, as filters and as the pure `network` functions.

use std::net::IpAddr;

use hostctl_data::network::{IpNet, interface, network};
use hostctl_sdk::value::BigInt;

use super::any;
use crate::builtin::{Args, Registry};
use crate::error::{Result, error};
use crate::eval::Vm;
use crate::object::{Dict, Obj};
use crate::python::codec::hex;

pub const FILTERS: Registry = &[
    ("is_ip", |_, args| is_address(args, None)),
    ("is_ipv4", |_, args| is_address(args, Some(4))),
    ("is_ipv6", |_, args| is_address(args, Some(6))),
    ("ipaddr", |_, args| addresses(args, None)),
    ("ipv4", |_, args| addresses(args, Some(4))),
    ("ipv6", |_, args| addresses(args, Some(6))),
    ("ip_host", |_, args| {
        describe(args, |net| format!("{}/{}", show(net.addr()), net.prefix_len()).into())
    }),
    ("network_size", |_, args| {
        describe(args, |net| (BigInt::from(1) << (net.max_prefix_len() - net.prefix_len())).into())
    }),
    ("network_hosts", |_, args| {
        // In IPv6 only the first address is not a host's.
        describe(args, |net| {
            net.hosts()
                .skip(usize::from(net.addr().is_ipv6() && net.prefix_len() < 127))
                .map(show)
                .collect()
        })
    }),
    ("ipwrap", |_, args| match args.one()? {
        several @ (Obj::List(_) | Obj::Tuple(_)) => {
            several.items()?.into_iter().map(bracketed).collect()
        }
        one => bracketed(one),
    }),
    ("filter_by_networks", within_networks),
];

pub const FUNCTIONS: Registry = &[
    ("network.calc_net", |_, args| {
        let [address, mask] = args.bind(["ip_addr", "netmask?"])?;
        let text = if mask.is_none() {
            address
        } else {
            format!("{}/{}", address.text()?, mask.text()?).into()
        };
        Ok(require(&text, interface)?.trunc().to_string().into())
    }),
    ("network.convert_cidr", |_, args| {
        let net = require(&args.bind(["cidr"])?[0], interface)?;
        let parts = [
            ("network", net.network()),
            ("netmask", net.netmask()),
            ("broadcast", net.broadcast()),
        ];
        Ok(Dict::from_names(parts.map(|(name, address)| (name, show(address).into()))).into())
    }),
    ("network.ip_in_subnet", |_, args| {
        let [given, net] = args.bind(["ip_addr", "cidr"])?;
        let Some(net) = network(net.str()?) else { return Ok(false.into()) };
        let inside = |given: &Obj| Ok(net.contains(&address(given)?));
        if given.as_str().is_some() { inside(&given) } else { any(&given, inside) }.map(Obj::from)
    }),
    ("network.is_loopback", |_, args| {
        Ok(address(&args.bind(["ip_addr"])?[0])?.is_loopback().into())
    }),
    ("network.is_private", |_, args| {
        Ok(has_property(address(&args.bind(["ip_addr"])?[0])?, "private").into())
    }),
    ("network.reverse_ip", |_, args| {
        let (labels, zone): (Vec<String>, _) = match address(&args.bind(["ip_addr"])?[0])? {
            IpAddr::V4(address) => {
                (address.octets().iter().rev().map(u8::to_string).collect(), "in-addr")
            }
            IpAddr::V6(address) => {
                (hex(&address.octets()).chars().rev().map(String::from).collect(), "ip6")
            }
        };
        Ok(format!("{}.{zone}.arpa", labels.join(".")).into())
    }),
];

const PRIVATE: &str = "\
    0.0.0.0/8 10.0.0.0/8 127.0.0.0/8 169.254.0.0/16 172.16.0.0/12 192.0.0.0/29 192.0.0.170/31 \
    192.0.2.0/24 192.168.0.0/16 198.18.0.0/15 198.51.100.0/24 203.0.113.0/24 240.0.0.0/4 ::/127 \
    100::/64 2001::/23 2001:db8::/32 fc00::/7 fe80::/10";
const RESERVED: &str =
    "240.0.0.0/4 ::/3 4000::/2 8000::/2 c000::/3 e000::/4 f000::/5 f800::/6 fe00::/9";

/// An option that Salt does not know rules nothing out.
fn has_property(address: IpAddr, option: &str) -> bool {
    let within = |address: IpAddr, ranges: &str| {
        ranges.split(' ').filter_map(network).any(|range| range.contains(&address))
    };
    match option {
        "private" => within(address.to_canonical(), PRIVATE),
        "global" | "public" => !has_property(address, "private"),
        "link-local" | "linklocal" | "link_local" | "ll" => {
            within(address, "169.254.0.0/16 fe80::/10")
        }
        "site-local" | "site_local" | "sl" => within(address, "fec0::/10"),
        "loopback" | "lo" => address.is_loopback(),
        "multicast" => address.is_multicast(),
        "reserved" => within(address, RESERVED),
        "unspecified" => address.is_unspecified(),
        _ => true,
    }
}

/// Python writes an IPv4 address within an IPv6 one in hexadecimal.
fn show(address: IpAddr) -> String {
    match address {
        IpAddr::V6(full) if full.to_ipv4_mapped().is_some() => {
            format!("::ffff:{:x}:{:x}", full.segments()[6], full.segments()[7])
        }
        _ => address.to_string(),
    }
}

fn require<T>(text: &Obj, parse: fn(&str) -> Option<T>) -> Result<T> {
    parse(text.str()?).ok_or_else(|| error!("the text is not an IP address or network"))
}

fn address(text: &Obj) -> Result<IpAddr> {
    require(text, |text| text.parse().ok())
}

/// The address and its normal spelling, if it is of the wanted version and has every option.
fn accepted(value: &Obj, options: &str, version: Option<i64>) -> Option<(IpNet, String)> {
    let text = if let Obj::Int(number) = value {
        &std::net::Ipv4Addr::from(u32::try_from(*number).ok()?).to_string()
    } else {
        value.as_str()?
    };
    let (bare, zone) = text
        .split_once('%')
        .filter(|(bare, zone)| bare.contains(':') && !zone.is_empty())
        .unwrap_or((text, ""));
    let net = interface(bare)
        .filter(|net| version.is_none_or(|version| net.addr().is_ipv4() == (version == 4)))?;
    let suffix = match zone {
        "" if text.contains('/') => format!("/{}", net.prefix_len()),
        "" => String::new(),
        _ => format!("%{zone}"),
    };
    options
        .split(',')
        .all(|option| has_property(net.addr(), option.trim()))
        .then(|| (net, show(net.addr()) + &suffix))
}

fn is_address(args: Args, version: Option<i64>) -> Result<Obj> {
    let [value, options] = args.bind(["ip_addr", "options?"])?;
    Ok(accepted(&value, options.str_or("")?, version).is_some().into())
}

/// Converts one address, or those of a list with IPv4 first.
fn convert(
    value: &Obj,
    options: &Obj,
    version: Option<i64>,
    change: impl Fn(IpNet, String) -> Obj,
) -> Result<Obj> {
    let options = options.str_or("")?;
    if !matches!(value, Obj::List(_) | Obj::Tuple(_) | Obj::Generator(_)) {
        return Ok(value
            .as_str()
            .and_then(|_| accepted(value, options, version))
            .map(|(net, text)| change(net, text))
            .into());
    }
    let mut found: Vec<_> =
        value.items()?.iter().filter_map(|item| accepted(item, options, version)).collect();
    found.sort_by_key(|(net, _)| net.addr().is_ipv6());
    Ok(found.into_iter().map(|(net, text)| change(net, text)).collect())
}

fn addresses(args: Args, version: Option<i64>) -> Result<Obj> {
    let [value, options] = args.bind(["value", "options?"])?;
    convert(&value, &options, version, |_, text| text.into())
}

fn describe(args: Args, fact: fn(IpNet) -> Obj) -> Result<Obj> {
    let [value, options, version] = args.bind(["value", "options?", "version?"])?;
    let facts =
        convert(&value, &options, version.given().map(Obj::int).transpose()?, |net, _| fact(net))?;
    Ok(if facts.truth()? { facts } else { Obj::None })
}

fn bracketed(value: Obj) -> Result<Obj> {
    Ok(if accepted(&value, "", Some(6)).is_some() {
        format!("[{}]", show(address(&value)?)).into()
    } else {
        value
    })
}

fn within_networks(_: &Vm, args: Args) -> Result<Obj> {
    let [values, networks] = args.bind(["values", "networks"])?;
    let Some(networks) = networks.given() else { return Ok(values) };
    let networks =
        networks.items()?.iter().map(|net| require(net, network)).collect::<Result<Vec<_>>>()?;
    // An address is listed once for each network that holds it.
    let filter = |addresses: &Obj| {
        let mut kept = Vec::new();
        for item in addresses.items()? {
            let parsed = address(&item)?;
            kept.extend(networks.iter().filter(|net| net.contains(&parsed)).map(|_| item.clone()));
        }
        Result::Ok(Obj::from(kept))
    };
    let Obj::Dict(by_interface) = &values else { return filter(&values) };
    let pairs =
        by_interface.pairs().into_iter().map(|(name, addresses)| Ok((name, filter(&addresses)?)));
    Ok(Dict::from_pairs(pairs.collect::<Result<Vec<_>>>()?)?.into())
}
