//! Which proxy a download or a pillar source goes through.

use crate::mock::Server;
use crate::support::{Reply, Site};

/// Downloads from a server, and gives the proxy's requests. `PROXY` in a value is its address.
fn through(settings: &str, variables: &[(&str, &str)]) -> Vec<String> {
    let (origin, proxy) = (Server::saying("{}"), Server::saying("{}"));
    let site = Site::of_states(&format!(
        "@ROOT@/out/f: {{file.managed: [source: '{}/f?a', skip_verify: true]}}",
        origin.url
    ));
    site.configure(
        &settings.replace("PORT", &proxy.port.to_string()).replace("ORIGIN", &origin.url),
    );
    let mut command = site.applying("t --out json");
    for name in ["http_proxy", "https_proxy", "all_proxy", "no_proxy"] {
        command.env_remove(name).env_remove(name.to_uppercase());
    }
    for (name, value) in variables {
        command.env(name, value.replace("PROXY", &format!("127.0.0.1:{}", proxy.port)));
    }
    Reply::of(&mut command).is("c");
    assert_ne!(origin.requests().is_empty(), proxy.requests().is_empty());
    proxy.requests().iter().map(|request| request.replace(&origin.url, "ORIGIN")).collect()
}

#[test]
fn plain_http_is_forwarded_without_a_tunnel() {
    for name in ["http_proxy", "HTTP_PROXY", "all_proxy"] {
        let requests = through("", &[(name, "http://me:hunter2@PROXY")]);
        let start = "GET ORIGIN/f?a HTTP/1.1\r\nProxy-Authorization: Basic bWU6aHVudGVyMg==\r\n";
        assert!(requests[0].starts_with(start), "{requests:?}");
    }
}

#[test]
fn a_proxy_is_only_for_its_scheme_and_not_for_exempt_hosts() {
    assert!(through("", &[("HTTPS_PROXY", "PROXY")]).is_empty());
    for list in ["localhost, 127.0.0.1", "127.0.0.0/8", "*"] {
        assert!(through("", &[("http_proxy", "PROXY"), ("no_proxy", list)]).is_empty(), "{list}");
    }
}

#[test]
fn salts_proxy_settings_count_for_downloads_and_for_pillar() {
    let settings = "proxy_host: 127.0.0.1\nproxy_port: PORT\nproxy_username: me\nproxy_password: 50%25\n\
        ext_pillar: [http_json: {url: 'ORIGIN/p'}]";
    let requests = through(settings, &[]);
    assert!(requests[0].starts_with("GET ORIGIN/p ") && requests[1].starts_with("GET ORIGIN/f"));
    assert!(requests.iter().all(|request| request.contains("Basic bWU6NTAlMjU=")), "{requests:?}");
    assert!(through(&format!("{settings}\nno_proxy: [127.0.0.1]"), &[]).is_empty());
}
