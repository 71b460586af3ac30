//! A minion whose master, network or own processes fail.

use std::io::{self, Write};
use std::net::{Shutdown, TcpStream};
use std::sync::Arc;
use std::sync::atomic::{AtomicI64, Ordering};

use rustix::process::{Pid, Signal, kill_process};
use serde_json::json;

use super::{Maker, Pair};
use crate::mock::{Server, closed_port};
use crate::serve::eventually;
use crate::support::{Reply, TOP_OF_A};

const CONNECTED: &str = "connected to the master";
/// A job that notes each of its runs, and then waits for the file `go`.
const GATED: &str =
    "web1 cmd.run 'cd @ROOT@; echo ran >>count; until [ -e go ]; do sleep 0.05; done; echo done'";

fn pair(files: &[(&str, &str)]) -> Pair {
    Pair::new(Maker::Hostctl, "zeromq", files)
}

fn has_returned(pair: &Pair, jid: &str) {
    eventually("the return", || {
        pair.run(&format!("salt-run jobs.lookup_jid {jid}")).stdout.contains("done")
    });
    assert_eq!(pair.site.read("count"), "ran\n");
}

pub fn comes_back_after_restarts(pair: &Pair, restarts: usize) {
    let _minion = pair.start_minion();
    for _ in 0..=restarts {
        let _master = pair.start_master();
        pair.wait_for_ping();
        pair.returned("web1 file.append @ROOT@/count ran");
    }
    assert_eq!(pair.site.read("count"), "ran\n".repeat(restarts + 1));
}

#[test]
fn it_comes_back_after_each_of_ten_restarts_of_its_master() {
    comes_back_after_restarts(&pair(&[("count", "")]), 10);
}

#[test]
fn a_return_that_cannot_be_sent_is_sent_once_the_master_is_back() {
    let pair = pair(&[]);
    let (master, _minion) = (pair.start_master(), pair.start_minion());
    pair.wait_for_ping();
    let jid = pair.send(GATED);
    pair.wait_for_file("count");
    drop(master);
    pair.site.write("go", "");
    pair.wait_for_log("is kept for later", 1);
    let _master = pair.start_master();
    has_returned(&pair, &jid);
    eventually("an empty folder", || {
        pair.site.snapshot("m/var/cache/salt/minion/hostctl/returns").is_empty()
    });
}

#[test]
fn a_job_outlives_a_daemon_that_is_killed_and_a_second_daemon_is_refused() {
    let pair = pair(&[]);
    let (_master, minion) = (pair.start_master(), pair.start_minion());
    pair.wait_for_ping();
    Reply::of(&mut pair.site.hostctl("minion -c minion"))
        .fails_with(&["another minion is running"]);
    let jid = pair.send(GATED);
    pair.wait_for_file("count");
    drop(minion);
    let _minion = pair.start_minion();
    pair.wait_for_ping();
    assert_eq!(pair.returned("web1 saltutil.running")[0]["jid"], jid);
    pair.site.write("go", "");
    has_returned(&pair, &jid);
}

#[test]
fn a_job_that_is_killed_is_not_run_again_and_leaves_no_lock() {
    let states =
        "a: {cmd.run: [name: 'cd @ROOT@; echo ran >>count; until [ -e go ]; do sleep 0.05; done']}";
    let pair = pair(&[("states/a.sls", states), ("states/b.sls", "b: test.nop")]);
    let (_master, _minion) = (pair.start_master(), pair.start_minion());
    pair.wait_for_ping();
    let jid = pair.send("web1 state.apply a");
    pair.wait_for_file("count");
    let pid = pair.returned(&format!("web1 saltutil.find_job {jid}"))["pid"].as_i64().unwrap();
    kill_process(Pid::from_raw(pid as i32).unwrap(), Signal::KILL).unwrap();
    pair.site.write("go", "");
    eventually("the job's end", || pair.returned("web1 saltutil.running") == json!([]));
    assert_eq!(pair.returned("web1 state.apply b")["test_|-b_|-b_|-nop"]["result"], true);
    assert_eq!(pair.site.read("count"), "ran\n");
}

/// Passes bytes on until a budget that all its connections share is spent.
struct Metered<'a>(&'a TcpStream, &'a AtomicI64);

impl Write for Metered<'_> {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        match self.1.fetch_sub(bytes.len() as i64, Ordering::Relaxed) > 0 {
            true => self.0.write_all(bytes).map(|()| bytes.len()),
            false => Err(io::ErrorKind::ConnectionReset.into()),
        }
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

#[test]
fn a_network_that_is_cut_during_a_download_tears_no_file() {
    let pair = pair(&[
        ("states/a.sls", "@ROOT@/out: {file.managed: [source: 'salt://large']}"),
        ("out", "old"),
    ]);
    // The cache of files is shared by the tests, so the content must be this one's alone.
    let large = pair.site.expand("@ROOT@\n").repeat(200_000);
    pair.site.write("states/large", &large);
    let (budget, port) = (Arc::new(AtomicI64::new(i64::MAX)), pair.port);
    let shared = budget.clone();
    let network = Server::raw(move |client, _| {
        let upstream = TcpStream::connect(("127.0.0.1", port))?;
        std::thread::scope(|scope| {
            scope.spawn(|| {
                (io::copy(&mut &client, &mut &upstream), upstream.shutdown(Shutdown::Both))
            });
            _ = io::copy(&mut &upstream, &mut Metered(&client, &shared));
            client.shutdown(Shutdown::Both)
        })
    });
    pair.set("minion", &format!("master_port: {}", network.url.rsplit(':').next().unwrap()));
    let (_master, _minion) = (pair.start_master(), pair.start_minion());
    pair.wait_for_ping();
    budget.store(1_500_000, Ordering::Relaxed);
    let jid = pair.send("web1 state.apply a");
    pair.wait_for_log("is kept for later", 1);
    assert_eq!(pair.site.read("out"), "old");
    budget.store(i64::MAX, Ordering::Relaxed);
    eventually("the return", || {
        pair.run(&format!("salt-run jobs.lookup_jid {jid}")).stdout.contains("cannot talk")
    });
    pair.run("salt --timeout 60 web1 state.apply a").text();
    assert!(pair.site.read("out") == large);
}

#[test]
fn a_false_master_is_refused_by_the_pinned_key_and_by_the_fingerprint() {
    let pair = pair(&[]);
    let (master, minion) = (pair.start_master(), pair.start_minion());
    pair.wait_for_ping();
    let fingerprint = pair.returned("web1 key.finger_master");
    drop(master);
    // Another key, on the same port.
    pair.set("master", "pki_dir: @ROOT@/r/other");
    let _false_master = pair.start_master();
    pair.wait_for_log("its key is not the one in", 1);
    drop(minion);
    std::fs::remove_file(pair.site.path("m/etc/salt/pki/minion/minion_master.pub")).unwrap();
    pair.set("minion", &format!("master_finger: {fingerprint}"));
    let _minion = pair.start_minion();
    pair.wait_for_log("which is not master_finger", 1);
    Reply::of(&mut pair.site.hostctl("call -c minion test.ping"))
        .fails_with(&["is refused", "master_finger"]);
    assert_eq!(pair.site.read("minion.log").matches(CONNECTED).count(), 1);
}

#[test]
fn only_a_master_whose_key_is_signed_is_trusted_if_that_is_asked_for() {
    let pair = pair(&[]);
    let signer = hostctl_wire::PrivateKey::generate().unwrap();
    pair.site.write("r/keys/master_sign.pem", &signer);
    let public = hostctl_wire::PrivateKey::from_pem(&signer).unwrap().public().pem();
    pair.site.write("m/etc/salt/pki/minion/master_sign.pub", public);
    pair.set("minion", "verify_master_pubkey_sign: true");
    let (master, _minion) = (pair.start_master(), pair.start_minion());
    pair.wait_for_log("no signature that master_sign.pub verifies", 1);
    drop(master);
    pair.set("master", "pki_dir: @ROOT@/r/keys\nmaster_sign_pubkey: true");
    let _master = pair.start_master();
    pair.wait_for_ping();
}

#[test]
fn a_job_without_a_signature_is_dropped_if_one_is_wanted() {
    let pair = pair(&[]);
    pair.set("minion", "sign_pub_messages: true");
    let (_master, _minion) = (pair.start_master(), pair.start_minion());
    pair.wait_for_log(CONNECTED, 1);
    eventually("a dropped job", || {
        pair.run("salt --async web1 file.touch @ROOT@/ran");
        pair.site.read("minion.log").contains("a job is dropped")
    });
    assert!(!pair.site.path("ran").exists());
}

#[test]
fn it_fails_over_to_the_next_master_and_runs_its_startup_states_once() {
    let pair = pair(&[
        ("states/top.sls", TOP_OF_A),
        ("states/a.sls", "a: {cmd.run: [name: 'echo ran >>@ROOT@/count']}"),
    ]);
    let (dead, _held) = closed_port();
    let masters = format!("['127.0.0.1:{dead}', '127.0.0.1:{}']", pair.port);
    pair.set(
        "minion",
        &format!("master: {masters}\nmaster_type: failover\nstartup_states: highstate"),
    );
    let (master, _minion) = (pair.start_master(), pair.start_minion());
    eventually("the first run", || {
        pair.run("salt-run jobs.list_jobs").stdout.contains("state.highstate")
    });
    drop(master);
    let _master = pair.start_master();
    pair.wait_for_ping();
    assert_eq!(pair.site.read("count"), "ran\n");
}

#[test]
fn no_state_runs_on_a_pillar_that_failed_and_a_template_needs_its_grant() {
    let pair = pair(&[
        ("pillar/top.sls", TOP_OF_A),
        ("pillar/a.sls", "{{ nope }}"),
        ("states/a.sls", "@ROOT@/ran: file.touch"),
        (
            "states/b.sls",
            "{% do salt['mine.send']('x', 'touch @ROOT@/ran', mine_function='cmd.run') %}",
        ),
    ]);
    let (_master, _minion) = (pair.start_master(), pair.start_minion());
    pair.wait_for_ping();
    assert!(
        pair.returned("web1 state.apply a")
            .to_string()
            .contains("cannot compile this minion's pillar")
    );
    pair.site.write("pillar/a.sls", "");
    assert!(pair.returned("web1 state.apply b").to_string().contains("allow: [commands]"));
    assert!(!pair.site.path("ran").exists());
}
