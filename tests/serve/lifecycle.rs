//! Starting, reloading and stopping.

use std::net::TcpStream;
use std::sync::{Arc, RwLock};
use std::thread;

use rustix::process::Signal;

use super::{Master, eventually};
use crate::mock::{Server, response};
use crate::support::{Reply, Site};

#[test]
fn a_reload_drops_no_request_and_a_bad_config_leaves_the_old_one() {
    let site = Site::of_tenants(&[("acme", ""), ("beta", "")]);
    let [acme, beta] = ["acme", "beta"].map(|name| site.token(name));
    site.configure_tenants(&[("acme", "")]);
    let master = site.serve();
    master.pillar(&beta).is(401, "not on this server");
    thread::scope(|scope| {
        let changes = scope.spawn(|| {
            site.configure_tenants(&[("acme", ""), ("beta", "")]);
            assert!(master.reload().contains("is reloaded"));
            for (settings, cause) in [
                ("tenants: [", "test.conf"),
                ("tenants: {beta: {limits: {nope: 1}}}", "in the tenant 'beta'"),
                (
                    "tenants: {beta: {file_roots: {base: [{git: nowhere}]}}}",
                    "cannot open the repository",
                ),
                ("serve: {workers: 3}", "needs a restart"),
            ] {
                site.configure_server(settings);
                let said = master.reload();
                assert!(said.contains("the old config stays") && said.contains(cause), "{said}");
                master.pillar(&beta).is(200, "beta");
            }
        });
        while !changes.is_finished() {
            master.pillar(&acme).is(200, "acme");
        }
    });
}

#[test]
fn sigterm_finishes_what_was_started() {
    let gate = Arc::new(RwLock::new(()));
    let (closed, waiting) = (gate.write().unwrap(), gate.clone());
    let source = Server::http(move |_| (drop(waiting.read()), response(200, "", "{}")).1);
    let site = Site::of_tenants(&[(
        "acme",
        &format!("ext_pillar: [http_json: {{url: '{}'}}]", source.url),
    )]);
    let (mut master, token) = (site.serve(), site.token("acme"));
    thread::scope(|scope| {
        scope.spawn(|| _ = master.pillar(&token).is(200, "acme"));
        eventually("the compile", || source.requests().len() == 1);
        master.signal(Signal::TERM);
        eventually("the close", || TcpStream::connect(master.address()).is_err());
        drop(closed);
    });
    assert!(master.process.wait().unwrap().success());
    assert!(site.read("audit.log").contains(r#""status":200"#));
}

#[test]
fn tls_is_checked_and_plain_http_is_for_loopback() {
    let site = Site::of_tenants(&[("acme", "")]);
    for name in ["own", "other"] {
        let made = rcgen::generate_simple_self_signed(["127.0.0.1".into()]).unwrap();
        site.write(&format!("{name}.pem"), made.cert.pem());
        site.write(&format!("{name}.key"), made.signing_key.serialize_pem());
    }
    let serve = "serve -c master --listen 127.0.0.1:0 --tls-cert own.pem --tls-key";
    let (master, token) =
        (Master::start(site.hostctl(&format!("{serve} own.key"))), site.token("acme"));
    let apply = |url: &str, flags| Reply::of(&mut site.applying_from(url, &token, flags));
    assert_eq!(apply(&master.url, "--ca-file own.pem").letters(), "s");
    apply(&master.url, "--ca-file other.pem")
        .fails_with(&["certificate"])
        .never_shows("trying again");
    apply("http://master.invalid", "").fails_with(&["--plain-http"]);
    Reply::of(&mut site.hostctl(&format!("{serve} other.key"))).fails_with(&["own.pem"]);
    site.on_master("serve --listen 0.0.0.0:0").fails_with(&["not loopback", "--plain-http"]);
}

/// `openssl req -x509` makes such a certificate.
#[test]
fn a_self_signed_certificate_marked_as_a_ca_is_trusted_only_as_itself() {
    let site = Site::of_tenants(&[("acme", "")]);
    for name in ["own", "other"] {
        let mut wanted = rcgen::CertificateParams::new(["127.0.0.1".into()]).unwrap();
        wanted.is_ca = rcgen::IsCa::Ca(rcgen::BasicConstraints::Unconstrained);
        let key = rcgen::KeyPair::generate().unwrap();
        site.write(&format!("{name}.pem"), wanted.self_signed(&key).unwrap().pem());
        site.write(&format!("{name}.key"), key.serialize_pem());
    }
    let serve = "serve -c master --listen 127.0.0.1:0 --tls-cert own.pem --tls-key own.key";
    let (master, token) = (Master::start(site.hostctl(serve)), site.token("acme"));
    let apply = |url: &str, flags| Reply::of(&mut site.applying_from(url, &token, flags));
    assert_eq!(apply(&master.url, "--ca-file own.pem").letters(), "s");
    apply(&master.url, "--ca-file other.pem").fails_with(&["certificate"]);
    apply(&master.url.replace("127.0.0.1", "localhost"), "--ca-file own.pem")
        .fails_with(&["certificate does not have this name"]);
}

#[test]
fn one_answer_comes_from_one_release_while_the_link_is_swapped() {
    let roots = "file_roots: {base: [current/states]}, pillar_roots: {base: [current/pillar]}";
    let site = Site::of_tenants(&[("acme", roots)]);
    for release in 0..2 {
        site.write(&format!("r{release}/pillar/top.sls"), crate::support::TOP_OF_A);
        site.write(&format!("r{release}/states/top.sls"), crate::support::TOP_OF_A);
        site.write(&format!("r{release}/pillar/a.sls"), format!("v: {release}"));
        site.write(
            &format!("r{release}/states/a.sls"),
            format!("'p{{{{ pillar.v }}}}s{release}': test.nop"),
        );
    }
    site.link("current", "r0");
    let (master, token) = (site.serve(), site.token("acme"));
    std::thread::scope(|scope| {
        let asking = scope.spawn(|| {
            for _ in 0..200 {
                master
                    .post(&token, "web1/states", "{}")
                    .is(200, "")
                    .never_shows("p0s1")
                    .never_shows("p1s0");
            }
        });
        for release in ["r1", "r0"].into_iter().cycle().take_while(|_| !asking.is_finished()) {
            site.link("next", release);
            std::fs::rename(site.path("next"), site.path("current")).unwrap();
            std::thread::sleep(std::time::Duration::from_millis(1));
        }
    });
}

#[test]
fn the_metrics_of_all_tenants_have_their_own_address() {
    let site = Site::of_tenants(&[("acme", "")]);
    site.configure_server("serve: {metrics_listen: '127.0.0.1:0'}");
    let mut master = site.serve();
    master.pillar(&site.token("acme")).is(200, "acme");
    master.get("", "/metrics").is(404, "");
    master.url =
        master.said().split_once("are at ").unwrap().1.split_once("/metrics").unwrap().0.into();
    master.get("", "/metrics").is(200, "hostctl_cpu_seconds_total{tenant=\"acme\"}");
}
