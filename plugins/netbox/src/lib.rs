//! The `netbox` external pillar: the device or virtual machine that has the minion's name.

mod api;

use api::{Api, id_of};
use hostctl_sdk::{Diagnostic, Host, Map, PillarRequest, Rendered, Result, Value, map};
use serde::Deserialize;

hostctl_sdk::export_pillar!(compile);

#[derive(Deserialize)]
struct Config {
    api_url: String,
    api_query_result_limit: Option<u32>,
    #[serde(default = "yes")]
    devices: bool,
    #[serde(default)]
    virtual_machines: bool,
    #[serde(default)]
    interfaces: bool,
    #[serde(default)]
    interface_ips: bool,
    #[serde(default = "yes")]
    site_details: bool,
    #[serde(default = "yes")]
    site_prefixes: bool,
    #[serde(default)]
    connected_devices: bool,
    #[serde(default = "yes")]
    proxy_return: bool,
    proxy_username: Option<String>,
}

fn yes() -> bool {
    true
}

struct Kind {
    node_type: &'static str,
    application: &'static str,
    /// The field by which other objects point to one.
    field: &'static str,
}

const DEVICE: Kind = Kind { node_type: "device", application: "dcim", field: "device" };
const MACHINE: Kind =
    Kind { node_type: "virtual-machine", application: "virtualization", field: "virtual_machine" };

pub fn compile(request: PillarRequest, _host: &'static dyn Host) -> Result<Rendered> {
    let config: Config = request.config.parse()?;
    if !config.devices && !config.virtual_machines {
        return Err("one of devices and virtual_machines must be on".into());
    }
    if config.interface_ips && !config.interfaces && !config.connected_devices {
        return Err("interface_ips needs interfaces".into());
    }
    let api =
        Api { url: config.api_url.trim_end_matches('/'), page: config.api_query_result_limit };
    let mut nodes = Vec::new();
    for (wanted, kind) in [(config.devices, &DEVICE), (config.virtual_machines, &MACHINE)] {
        if wanted {
            let endpoint = format!("{}/{}s", kind.application, kind.node_type);
            let found = api.list(&endpoint, "name", &request.minion_id)?;
            nodes.extend(found.into_iter().map(|node| (kind, node)));
        }
    }
    let Some((kind, node)) = nodes.pop() else {
        let mut nothing = Rendered::data(Map::new());
        nothing
            .warnings
            .push("NetBox has no device or virtual machine with this minion's id".into());
        return Ok(nothing);
    };
    if !nodes.is_empty() {
        return Err("more than one device or virtual machine has this minion's id".into());
    }
    let proxy = if config.proxy_return { proxy(&api, &config, &node)? } else { None };
    let mut pillar = map! { "netbox" => detailed(&api, &config, kind, node)? };
    pillar.extend(proxy.map(|proxy| ("proxy", proxy)));
    Ok(Rendered::data(pillar))
}

fn detailed(api: &Api, config: &Config, kind: &Kind, mut node: Map) -> Result<Map> {
    node.insert("node_type", kind.node_type);
    let (filter, id) = (format!("{}_id", kind.field), id_of(&node)?.to_string());
    let mut interfaces = Vec::new();
    // As in Salt, interfaces show only along with their addresses.
    if config.interface_ips || config.connected_devices {
        interfaces = api.list(&format!("{}/interfaces", kind.application), &filter, &id)?;
        interfaces.iter_mut().for_each(|interface| _ = interface.remove(kind.field));
    }
    if config.interface_ips && !interfaces.is_empty() {
        assign(api.list("ipam/ip-addresses", &filter, &id)?, &mut interfaces);
        node.insert("interfaces", interfaces.clone());
    }
    if let Some(Value::Map(site)) = node.get_mut("site") {
        let id = id_of(site)?;
        if config.site_details {
            *site = api.object("dcim/sites", id)?;
        }
        if config.site_prefixes {
            let mut prefixes = api.list("ipam/prefixes", "site_id", &id.to_string())?;
            prefixes.iter_mut().for_each(|prefix| _ = prefix.remove("site"));
            site.insert("prefixes", prefixes);
        }
    }
    if config.connected_devices {
        node.insert("connected_devices", neighbours(api, &interfaces)?);
    }
    Ok(node)
}

fn assign(addresses: Vec<Map>, interfaces: &mut [Map]) {
    for interface in interfaces.iter_mut().filter(|_| !addresses.is_empty()) {
        let own =
            addresses.iter().filter(|each| each.get("assigned_object_id") == interface.get("id"));
        let own = own.cloned().map(|mut address| {
            address.retain(|key, _| !key.to_string().starts_with("assigned_object"));
            address
        });
        interface.insert("ip_addresses", own.collect::<Value>());
    }
}

fn neighbours(api: &Api, interfaces: &[Map]) -> Result<Map> {
    let endpoints = interfaces.iter().filter_map(|interface| interface.get("connected_endpoints"));
    let mut devices = Map::new();
    for device in
        endpoints.flat_map(Value::one_or_many).filter_map(|end| end.get("device")?.as_map())
    {
        let id = id_of(device)?;
        if devices.get_key(&id.into()).is_none() {
            devices.insert(id, api.object("dcim/devices", id)?);
        }
    }
    Ok(devices)
}

/// The settings of a NAPALM proxy minion, if the node's platform has a driver.
fn proxy(api: &Api, config: &Config, node: &Map) -> Result<Option<Map>> {
    let required = |name| {
        node.get(name).and_then(Value::as_map).ok_or_else(|| {
            Diagnostic::new(format!("the node has no {name} in NetBox, and proxy_return needs it"))
                .with_help("set `proxy_return: False` unless this is a proxy minion".to_owned())
        })
    };
    let (platform, address) = (required("platform")?, required("primary_ip")?);
    let platform = api.object("dcim/platforms", id_of(platform)?)?;
    Ok(platform.text("napalm_driver").filter(|driver| !driver.is_empty()).map(|driver| {
        let host = address.text("address").and_then(|address| address.split('/').next());
        let mut proxy = map! { "host" => host, "driver" => driver, "proxytype" => "napalm" };
        proxy.extend(config.proxy_username.as_ref().map(|name| ("username", name)));
        proxy
    }))
}
