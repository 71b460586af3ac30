//! Servers that are down, slow, wrong or endless, for every source that has a server.

use crate::mock::{Server, closed_port, response};
use crate::support::{Site, TOP_OF_A};

const OVER_HTTP: [(&str, &str); 5] = [
    ("http_json", "ext_pillar: [http_json: {url: 'http://u:hunter2@127.0.0.1:PORT/?key=hunter2'}]"),
    (
        "http_yaml",
        "ext_pillar: [http_yaml: {url: 'http://127.0.0.1:PORT', header_dict: {k: hunter2}}]",
    ),
    ("netbox", "ext_pillar: [netbox: {api_url: 'http://127.0.0.1:PORT', api_token: hunter2}]"),
    ("consul", "ext_pillar: [consul: c]\nc: {consul.port: PORT, consul.token: hunter2}"),
    (
        "vault",
        "ext_pillar: [vault: a/b]\nvault: {url: 'http://127.0.0.1:PORT', auth: {token: hunter2}}",
    ),
];

const OVER_SQL: [(&str, &str); 2] = [
    (
        "mysql",
        "ext_pillar: [mysql: [SELECT 1]]\nmysql: {host: 127.0.0.1, port: PORT, pass: hunter2}",
    ),
    (
        "postgres",
        "ext_pillar: [postgres: [SELECT 1]]\npostgres: {host: 127.0.0.1, port: PORT, pass: hunter2}",
    ),
];

const OK: &str = "HTTP/1.1 200 OK\r\n\r\n";

fn each_fails(sources: &[(&str, &str)], port: u16, cause: &str) {
    let site = Site::with(&[("pillar/top.sls", TOP_OF_A), ("pillar/a.sls", "partial: 1")]);
    let seconds = if cause == "limits.call_seconds" { 0.3 } else { 20.0 };
    for (name, settings) in sources {
        let limits = format!("\nlimits: {{call_seconds: {seconds}, reply_mb: 1}}");
        let reply = site.pillar(&(settings.replace("PORT", &port.to_string()) + &limits));
        reply.fails_with(&[&format!("ext_pillar '{name}' failed"), cause]).never_shows("hunter2");
    }
}

#[test]
fn a_server_that_is_down_or_slow() {
    let all = [&OVER_HTTP[..], &OVER_SQL].concat();
    let (port, _held) = closed_port();
    each_fails(&all, port, "refused");
    each_fails(&all, Server::hanging_up().port, "");
    each_fails(&all, Server::silent().port, "limits.call_seconds");
    each_fails(&OVER_HTTP, Server::endless(OK, b" ", 20).port, "limits.call_seconds");
}

#[test]
fn a_server_that_answers_with_an_error_or_garbage() {
    each_fails(&OVER_HTTP, Server::http(|_| response(500, "", "hunter2")).port, "status 500");
    each_fails(&OVER_HTTP, Server::http(|_| response(404, "", "<html>")).port, "status 404");
    each_fails(&OVER_HTTP, Server::saying("{hunter2").port, "the server's answer is not");
    each_fails(&OVER_HTTP, Server::saying("\"hunter2\"").port, "");
    each_fails(&OVER_HTTP, Server::http(|_| "hunter2\r\n\r\n".into()).port, "not HTTP");
    let cut_short = "HTTP/1.1 200 OK\r\ncontent-length: 99\r\n\r\n{}";
    each_fails(&OVER_HTTP, Server::http(|_| cut_short.into()).port, "");
    let garbage =
        Server::raw(|mut stream, _| std::io::Write::write_all(&mut stream, b"\x07\0\0\0hunter2"));
    each_fails(&OVER_SQL, garbage.port, "SQL");
}

#[test]
fn a_server_that_never_stops() {
    each_fails(&OVER_HTTP, Server::endless(OK, &[b' '; 1 << 16], 0).port, "limits.reply_mb");
    each_fails(&OVER_SQL, Server::endless("", &[0xff; 1 << 16], 0).port, "");
    let one_message = Server::endless("R", &[0x7f; 1 << 16], 0);
    each_fails(&OVER_SQL[1..], one_message.port, "limits.reply_mb");
}

#[test]
fn vault_is_asked_again_when_it_says_so() {
    let refusals = std::sync::Mutex::new(vec![503, 412, 429]);
    let server = Server::http(move |request| match refusals.lock().unwrap().pop() {
        Some(status) => response(status, "retry-after: 0\r\n", ""),
        None if request.contains("/sys/") => response(403, "", ""),
        None => response(200, "", r#"{"data": {"a": 1}}"#),
    });
    let settings =
        format!("vault: {{url: '{}', auth: {{token: t}}}}\next_pillar: [vault: kv/a]", server.url);
    assert_eq!(Site::with(&[]).pillar(&settings).json()["a"], 1);
}
