//! `netbox`, against a local server that follows NetBox's published REST API. It is not NetBox.

use serde_json::{Value, json};

use crate::mock::{Server, redirect, response, target};
use crate::support::Site;

fn device() -> Value {
    json!({
        "id": 7, "name": "web1", "site": {"id": 3, "name": "Lisbon"}, "platform": {"id": 5},
        "primary_ip": {"address": "10.0.0.5/24"},
    })
}

fn objects(path: &str, query: &str) -> Value {
    let address = |id, interface| {
        json!({"id": id, "assigned_object_id": interface,
        "assigned_object": {}, "assigned_object_type": "dcim.interface"})
    };
    let has = |filter| query.split('&').any(|pair| pair == filter);
    match path {
        "/api/dcim/devices/" if has("name=web1") => json!([device()]),
        "/api/dcim/devices/" if has("name=twin") => json!([device(), device()]),
        "/api/virtualization/virtual-machines/" if has("name=vm1") => {
            json!([{"id": 9, "site": null}])
        }
        "/api/dcim/devices/8/" => json!({"id": 8, "name": "switch"}),
        "/api/dcim/sites/3/" => json!({"id": 3, "name": "Lisbon", "time_zone": "WET"}),
        "/api/dcim/platforms/5/" => json!({"napalm_driver": "ios"}),
        "/api/dcim/interfaces/" if has("device_id=7") => json!([
            {"id": 1, "device": {}, "connected_endpoints": [{"device": {"id": 8}}]},
            {"id": 2, "device": {}, "connected_endpoints": null},
        ]),
        "/api/ipam/ip-addresses/" if has("device_id=7") => {
            json!([address(11, 1), address(12, 1), address(13, 1)])
        }
        "/api/ipam/prefixes/" if has("site_id=3") => {
            (0..5).map(|id| json!({"id": id, "site": {}})).collect()
        }
        _ => json!([]),
    }
}

fn netbox(request: &str) -> String {
    let (path, query) = target(request).split_once('?').unwrap_or((target(request), ""));
    let lower = request.to_lowercase();
    let is_sent = |token| lower.contains(&format!("authorization: {token}\r\n"));
    if !["token secret", "bearer nbt_key.secret"].into_iter().any(is_sent) {
        return response(403, "", r#"{"detail": "Invalid token"}"#);
    } else if !path.ends_with('/') {
        return redirect(301, &format!("{path}/?{query}"));
    }
    let number = |key| query.split('&').rev().find_map(|pair| pair.strip_prefix(key)?.parse().ok());
    let (limit, offset): (usize, usize) =
        (number("limit=").unwrap_or(50), number("offset=").unwrap_or(0));
    let host = lower.lines().find_map(|line| line.strip_prefix("host: ")).unwrap();
    let body = match objects(path, query) {
        Value::Array(all) => json!({
            "count": all.len(),
            "next": (offset + limit < all.len())
                .then(|| format!("http://{host}{path}?{query}&offset={}", offset + limit)),
            "results": all.iter().skip(offset).take(limit).collect::<Vec<_>>(),
        }),
        one => one,
    };
    response(200, "content-type: application/json\r\n", &body.to_string())
}

fn settings(server: &Server, options: &str) -> String {
    format!(
        "ext_pillar: [netbox: {{api_url: '{}/api/', api_token: secret, {options}}}]",
        server.url
    )
}

#[test]
fn a_device_comes_with_every_page_of_its_details() {
    let (site, server) = (Site::with(&[]), Server::http(netbox));
    let options = "api_query_result_limit: 2, interfaces: true, interface_ips: true, \
        connected_devices: true, proxy_username: ann";
    site.configure(&settings(&server, options));
    let mut node = device();
    node["node_type"] = "device".into();
    node["site"]["time_zone"] = "WET".into();
    node["site"]["prefixes"] = (0..5).map(|id| json!({"id": id})).collect();
    node["connected_devices"] = json!({"8": {"id": 8, "name": "switch"}});
    node["interfaces"] = json!([
        {"id": 1, "connected_endpoints": [{"device": {"id": 8}}],
            "ip_addresses": [{"id": 11}, {"id": 12}, {"id": 13}]},
        {"id": 2, "connected_endpoints": null, "ip_addresses": []},
    ]);
    let proxy =
        json!({"host": "10.0.0.5", "driver": "ios", "proxytype": "napalm", "username": "ann"});
    site.gives_as_salt("--root pillar", json!({"netbox": node, "proxy": proxy}));
}

#[test]
fn a_virtual_machine_a_stranger_and_a_name_that_two_have() {
    let (site, server) = (Site::with(&[]), Server::http(netbox));
    let with_id = |id, options| site.pillar(&format!("{}\nid: {id}", settings(&server, options)));
    let machine = json!({"netbox": {"id": 9, "site": null, "node_type": "virtual-machine"}});
    assert_eq!(with_id("vm1", "virtual_machines: true, proxy_return: false").json(), machine);
    with_id("vm1", "virtual_machines: true").fails_with(&["no platform", "proxy_return: False"]);
    with_id("twin", "").fails_with(&["more than one"]);
    let stranger = with_id("x&name=web1", "");
    assert!(stranger.json() == json!({}) && stranger.stderr.contains("NetBox has no device"));
}

#[test]
fn a_token_of_version_two_is_sent_as_a_bearer() {
    let (site, server) = (Site::with(&[]), Server::http(netbox));
    let settings = settings(&server, "").replace("secret", "nbt_key.secret");
    assert_eq!(site.pillar(&settings).json()["proxy"]["host"], "10.0.0.5");
}

#[test]
fn pages_cannot_go_round_or_take_the_token_elsewhere() {
    let (site, other) = (Site::with(&[]), Server::saying("{}"));
    let leading_to = |next: Option<String>| {
        Server::http(move |request| {
            let host = request.lines().find_map(|line| line.strip_prefix("host: ")).unwrap();
            let next = next.clone().unwrap_or(format!("http://{host}/again"));
            response(200, "", &json!({"next": next, "results": [{"id": 1}]}).to_string())
        })
    };
    site.pillar(&settings(&leading_to(None), "")).fails_with(&["pages never end"]);
    site.pillar(&settings(&leading_to(Some(other.url.clone())), "")).fails_with(&["may not reach"]);
    assert!(other.requests().is_empty());
}
