//! `http_json` and `http_yaml`.

use serde_json::json;

use crate::mock::Server;
use crate::support::Site;

#[test]
fn the_id_grains_and_credentials_go_into_the_request() {
    let (data, yaml) = (Server::saying(r#"{"port": 80}"#), Server::saying("mode: 0644"));
    let site = Site::with(&[("grains.json", r#"{"id": "web1", "dc": {"name": "a b&c"}}"#)]);
    site.configure(&format!(
        "ext_pillar:
          - http_json: {{url: '{}/%s?dc=<dc:name>', with_grains: true,
              namespace: app, header_dict: {{X-Key: k}}}}
          - http_yaml: {{url: '{}/<dc>', username: ann, password: pw}}",
        data.url, yaml.url
    ));
    site.gives_as_salt("--root pillar", json!({"app": {"port": 80}, "mode": 644}));
    assert_eq!(data.targets()[0], "/web1?dc=a%20b%26c");
    assert!(
        data.requests()[0].contains("x-key: k") && yaml.requests()[0].contains("Basic YW5uOnB3")
    );
}

#[test]
fn an_id_or_a_grain_cannot_lead_elsewhere() {
    let (site, server) = (Site::with(&[]), Server::saying("{}"));
    let get = |url: &str, grains: &str| {
        site.write("grains.json", grains);
        site.pillar(&format!("ext_pillar: [http_json: {{url: '{url}', with_grains: true}}]"))
    };
    let url = format!("{}/%s/<dc>", server.url);
    get(&url, r#"{"id": "a/b?<dc>#", "dc": "%s"}"#).json();
    get(&url, r#"{"id": "..", "dc": "a"}"#).fails_with(&["cannot go in a URL"]);
    get(&url, r#"{"id": "a", "dc": "../db"}"#).fails_with(&["the grain 'dc'"]);
    get(&url, r#"{"id": "a"}"#).fails_with(&["no grain 'dc'"]);
    let refusal = get("http://127.0.0.1:<port>/", &json!({"port": server.port}).to_string());
    refusal.fails_with(&[&format!("grants: {{http_json: {{http: ['{}']}}}}", server.url)]);
    assert_eq!(server.targets(), ["/a%2Fb%3F%3Cdc%3E%23/%25s"]);
}

#[test]
fn salts_settings_for_a_proxy_and_a_private_ca_count() {
    let (site, (server, authority)) = (Site::with(&[]), Server::https(r#"{"a": 1}"#));
    let proxy = Server::proxy_to(server.port);
    site.write("ca.pem", authority);
    let reply = site.pillar(&format!(
        "ext_pillar: [http_json: '{}']\nca_bundle: ca.pem
proxy_host: 127.0.0.1\nproxy_port: {}\nproxy_username: ann\nproxy_password: pw",
        server.url, proxy.port
    ));
    assert_eq!(reply.json(), json!({"a": 1}));
    assert!(proxy.requests()[0].contains("Basic YW5uOnB3"));
}
