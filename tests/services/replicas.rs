//! Two servers behind HAProxy, with the config that we ship, on one PostgreSQL database.

use std::process::Command;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::{fs, thread};

use rustix::process::Signal;

use super::{Running, free_port, postgres, psql, setting};
use crate::serve::{Master, eventually};
use crate::support::{Reply, Site, repository};

fn haproxy(site: &Site, replicas: [&Master; 2]) -> (Running, String) {
    let address = format!("127.0.0.1:{}", free_port());
    let mut config = fs::read_to_string(repository().join("deploy/haproxy.cfg")).unwrap();
    let authority = setting("SERVERS") + "/ca.pem";
    for (shipped, own) in [
        ("bind :4507", &*format!("bind {address}")),
        ("192.0.2.11:4507", replicas[0].address()),
        ("192.0.2.12:4507", replicas[1].address()),
        ("/etc/haproxy/hostctl-ca.pem", &authority),
    ] {
        assert!(config.contains(shipped), "{shipped}");
        config = config.replace(shipped, own);
    }
    site.write("haproxy.cfg", config);
    let running =
        Running::start(Command::new("haproxy").arg("-db").arg("-f").arg(site.path("haproxy.cfg")));
    eventually("HAProxy's start", || std::net::TcpStream::connect(&address).is_ok());
    (running, format!("https://{address}"))
}

fn site(database: &str, tls: &str) -> Site {
    postgres(database, "");
    let root =
        |folder| format!("{{base: [{{git: 'remote://acme', rev: master, root: {folder}}}]}}");
    let site = Site::of_tenants(&[(
        "acme",
        &format!("file_roots: {}, pillar_roots: {}", root("states"), root("pillar")),
    )]);
    site.commit("acme");
    let port = setting("POSTGRES_PORT");
    let settings = format!(
        "serve: {{{tls} database: {{driver: postgres, host: 127.0.0.1, port: {port}, user: {database}, \
         password: hunter2, database: {database}, ca_file: SERVERS/ca.pem}}}}"
    );
    site.configure_server(&settings.replace("SERVERS", &setting("SERVERS")));
    site
}

/// They start at once, on a database with no tables, and share no cache.
fn replicas(site: &Site) -> [Master; 2] {
    let commands = ["one", "two"].map(|name| {
        let mut command = site.with_remotes(site.hostctl("serve -c master --listen 127.0.0.1:0"));
        command.env("XDG_CACHE_HOME", site.path(name));
        command
    });
    commands
        .map(|command| thread::spawn(|| Master::start(command)))
        .map(|start| start.join().unwrap())
}

#[test]
#[ignore = "needs tests/services/run"]
fn no_run_fails_when_a_replica_is_killed_under_load() {
    let site = site("killed", "tls_cert: SERVERS/own.pem, tls_key: SERVERS/own.key,");
    let [one, two] = replicas(&site);
    let (_proxy, url) = haproxy(&site, [&one, &two]);
    let (runs, flags) = (AtomicUsize::new(0), format!("--ca-file {}/ca.pem", setting("SERVERS")));
    let minion = |id: &str| {
        let (machine, token) = (Site::with(&[]), site.token(&format!("acme --minion {id}")));
        for _ in 0..40 {
            let reply = Reply::of(&mut machine.applying_from(&url, &token, &flags));
            assert!(reply.status == Some(0) && !reply.stderr.contains("not reported"), "{reply:?}");
            runs.fetch_add(1, Ordering::Relaxed);
        }
    };
    thread::scope(|scope| {
        for id in ["a", "b", "c", "d"] {
            scope.spawn(|| minion(id));
        }
        eventually("some runs", || runs.load(Ordering::Relaxed) > 40);
        one.signal(Signal::KILL);
    });
    assert_eq!(site.on_master("runs").text().matches("succeeded").count(), 4);
}

#[test]
#[ignore = "needs tests/services/run"]
fn a_revocation_holds_on_both_and_without_the_database_nobody_is_let_in() {
    let site = site("shared", "");
    let (both, [revoked, kept]) = (replicas(&site), ["acme", "acme"].map(|name| site.token(name)));
    let expect = |token, status, words| {
        both.iter().for_each(|each| _ = each.pillar(token).is(status, words))
    };
    expect(&revoked, 200, "acme");
    site.on_master(&format!("token revoke {revoked}")).text();
    expect(&revoked, 401, "revoked");
    expect(&kept, 200, "acme");
    psql(
        "ALTER DATABASE shared ALLOW_CONNECTIONS false; \
          SELECT pg_terminate_backend(pid, 60000) FROM pg_stat_activity WHERE datname = 'shared';",
    );
    expect(&kept, 503, "database");
    assert_eq!(["/readyz", "/healthz"].map(|path| both[0].get("", path).status), [503, 200]);
    psql("ALTER DATABASE shared ALLOW_CONNECTIONS true;");
    expect(&kept, 200, "acme");
}
