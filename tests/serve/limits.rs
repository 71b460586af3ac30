//! What a caller or a tenant can make the server spend.

use std::io::{Read, Write};
use std::net::TcpStream;
use std::sync::{Arc, RwLock};
use std::thread;

use super::{Master, eventually};
use crate::mock::{Server, response};
use crate::support::Site;

const LOOP: &str = "{% for a in range(99999) %}{% for b in range(99999) %}{% endfor %}{% endfor %}";
const HOARD: &str = "{% set all = [] %}{% for a in range(99999) %}{% do all.append(a ~ 'x' * 1000000) %}{% endfor %}";

/// Sends this and no more, and gives all that comes until the server hangs up.
fn raw(master: &Master, request: &str) -> String {
    let (mut stream, mut answer) = (TcpStream::connect(master.address()).unwrap(), Vec::new());
    _ = stream.write_all(request.as_bytes());
    _ = stream.read_to_end(&mut answer);
    String::from_utf8_lossy(&answer).into()
}

#[test]
fn oversized_slow_and_malformed_requests_are_refused() {
    let site = Site::of_tenants(&[("acme", "")]);
    site.configure_server("serve: {request_seconds: 1}");
    let (master, token) = (site.serve(), site.token("acme"));
    let start = "POST /v1/minions/web1/pillar HTTP/1.1\r\nhost: x\r\n";
    let head = format!("{start}authorization: Bearer {token}\r\n");
    let chunk = format!("80000\r\n{}\r\n", " ".repeat(0x80000));
    for (request, want) in [
        (format!("{head}content-length: 9999999999\r\n\r\n"), "HTTP/1.1 413"),
        (format!("{head}transfer-encoding: chunked\r\n\r\n{chunk}{chunk}1\r\n "), "HTTP/1.1 413"),
        (format!("{head}transfer-encoding: chunked\r\n\r\nzz\r\n"), "HTTP/1.1 400"),
        (format!("{head}content-length: 10\r\n\r\n{{"), "HTTP/1.1 408"),
        (format!("{start}content-length: 10\r\n\r\n"), "HTTP/1.1 401"),
        (format!("{head}x: {}", "x".repeat(16_384 - head.len() - 3)), "HTTP/1.1 431"),
        ("nonsense\r\n\r\n".into(), "HTTP/1.1 400"),
        (head.clone(), ""),
        (String::new(), ""),
    ] {
        let answer = raw(&master, &request);
        assert_eq!(answer.get(..12).unwrap_or_default(), want, "{:.200}", request);
    }
    let says_close = |request: String| raw(&master, &request).contains("connection: close");
    assert!(says_close(format!("{start}content-length: 10\r\n\r\n")));
    assert!(!says_close(format!("{head}content-length: 1\r\n\r\n{{")));
    let deep = format!(r#"{{"grains": {{"a": {}{}}}}}"#, "[".repeat(50_000), "]".repeat(50_000));
    for body in ["", "[]", "{", r#"{"grains": 1}"#, r#"{"grain": {}}"#, &deep] {
        master.post(&token, "web1/pillar", body).is(400, "the request is wrong");
    }
    master.pillar(&token).is(200, "acme");
}

#[test]
fn a_full_queue_is_a_429_for_that_tenant_alone() {
    let gate = Arc::new(RwLock::new(()));
    let (closed, waiting) = (gate.write().unwrap(), gate.clone());
    let source = Server::http(move |_| (drop(waiting.read()), response(200, "", "{}")).1);
    let slow = format!(
        "share: {{workers: 1, queue: 1}}, ext_pillar: [http_json: {{url: '{}'}}]",
        source.url
    );
    let site = Site::of_tenants(&[("slow", &slow), ("acme", "")]);
    let (master, token) = (site.serve(), site.token("slow"));
    thread::scope(|scope| {
        scope.spawn(|| _ = master.pillar(&token).is(200, "slow"));
        eventually("the first compile", || source.requests().len() == 1);
        scope.spawn(|| _ = master.pillar(&token).is(200, "slow"));
        eventually("a wait", || {
            master.get(&token, "/v1/metrics").body.contains("waiting_requests{tenant=\"slow\"} 1")
        });
        assert_eq!(master.pillar(&token).is(429, "share.queue").retry_after.as_deref(), Some("1"));
        master.pillar(&site.token("acme")).is(200, "acme");
        drop(closed);
    });
}

#[test]
fn loops_and_hoards_end_and_the_other_tenants_go_on() {
    let site = Site::of_tenants(&[
        ("loops", "limits: {time_seconds: 0.3}"),
        ("lasts", "limits: {time_seconds: 600}, share: {compile_seconds: 1}"),
        ("hoards", "limits: {memory_mb: 32}"),
        ("fills", "limits: {memory_mb: 4000, time_seconds: 600}"),
        ("acme", ""),
    ]);
    site.configure_server("serve: {memory_mb: 256}");
    let (master, calm) = (site.serve(), site.token("acme"));
    let faults = [
        ("loops", LOOP, 422, "limits.time_seconds"),
        ("lasts", LOOP, 422, "share.compile_seconds"),
        ("hoards", HOARD, 422, "limits.memory_mb"),
        ("fills", HOARD, 429, "serve.memory_mb"),
    ];
    for (name, template, status, limit) in faults {
        site.write(&format!("{name}/pillar/a.sls"), template);
        thread::scope(|scope| {
            let noisy = scope.spawn(|| _ = master.pillar(&site.token(name)).is(status, limit));
            while !noisy.is_finished() {
                master.pillar(&calm).is(200, "acme");
            }
        });
    }
}

#[test]
fn what_includes_multiply_in_the_host_counts_as_memory() {
    let site = Site::of_tenants(&[("acme", "")]);
    site.configure_server("serve: {memory_mb: 128}");
    site.write(
        "acme/pillar/big.sls",
        "{% for i in range(5000) %}\nk{{ i }}: {a: 1, b: [x, y]}\n{% endfor %}",
    );
    site.write(
        "acme/pillar/a.sls",
        "include:\n{% for i in range(200) %}\n- big: {key: k{{ i }} }\n{% endfor %}",
    );
    site.serve().pillar(&site.token("acme")).is(429, "serve.memory_mb");
}

#[test]
fn requests_are_refused_while_they_cannot_be_audited() {
    let site = Site::of_tenants(&[("acme", "")]);
    site.configure_server("serve: {audit_log: /dev/full}");
    let (master, token) = (site.serve(), site.token("acme"));
    master.pillar(&token);
    eventually("the complaint", || master.said().contains("until the audit log can be written"));
    master.pillar(&token).is(503, "audit log");
}
