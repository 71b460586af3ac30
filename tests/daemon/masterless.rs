//! Schedules and beacons, and the configs with which `call` has no master.

use serde_json::{Value, json};

use super::{Maker, Pair};
use crate::serve::eventually;
use crate::services::Running;
use crate::support::{Reply, Site};

#[test]
fn a_config_that_names_trees_of_its_own_stays_masterless() {
    for (file, own) in [
        ("c/minion.d/a.conf", "file_client: local"),
        ("c/minion.d/a.conf", "file_roots: {base: [states]}"),
        ("c/minion.d/a.conf", "master_type: disable"),
        ("c/master", "pillar_roots: {base: [pillar]}"),
    ] {
        let site =
            Site::with(&[("c/minion", "master: 127.0.0.1:0\nroot_dir: @ROOT@/m"), (file, own)]);
        assert_eq!(
            Reply::of(&mut site.hostctl("call -c c --out json test.ping")).json()["local"],
            true,
            "{own}"
        );
    }
}

#[test]
fn a_setting_that_would_be_ignored_stops_the_daemon() {
    let site = Site::with(&[("c/minion", "return: mysql")]);
    Reply::of(&mut site.hostctl("minion -c c")).fails_with(&["'return' is not supported"]);
}

#[test]
fn a_masterless_daemon_follows_the_schedule_that_states_edit() {
    let present = "job: {schedule.present: [function: file.append, job_args: [@ROOT@/count, ran], seconds: 1, on_start: true]}";
    let site = Site::with(&[
        ("states/present.sls", present),
        ("states/absent.sls", "job: schedule.absent"),
        ("count", ""),
    ]);
    site.configure("file_client: local\nid: web1");
    let _minion = Running::start(&mut site.hostctl("minion -c conf"));
    site.apply("present --test").is("p");
    site.apply("present").is("c");
    site.apply("present").is("s");
    eventually("two runs", || site.read("count").starts_with("ran\nran\n"));
    site.apply("absent").is("c");
    site.apply("absent").is("s");
    assert_eq!(site.read("conf/minion.d/_schedule.conf"), "schedule: {}\n");
}

#[test]
fn each_beacon_sends_salts_event_and_a_run_can_silence_one() {
    let pair = Pair::new(
        Maker::Hostctl,
        "tcp",
        &[("watched/old", ""), ("states/a.sls", "@ROOT@/watched/by-a-state: file.touch")],
    );
    pair.set(
        "minion",
        "beacons:
          diskusage: ['/': 0%, interval: 3600]
          memusage: [percent: 0%, run_once: true]
          busy: [beacon_module: load, averages: {1m: [1000, 2000]}, interval: 3600]
          service: [services: {no-such: {onchangeonly: true}}]
          inotify:
            - files: {@ROOT@/watched: {mask: [create], recurse: true, auto_add: true, exclude: ['*.swp']}}
            - disable_during_state_run: true",
    );
    let _master = pair.start_master();
    let output = std::fs::File::create(pair.site.path("events")).unwrap();
    let mut events = pair.site.hostctl("events salt/beacon/* -c master --out jsonl -l info");
    events.stdout(output).stderr(std::fs::File::create(pair.site.path("events.log")).unwrap());
    eventually("the socket", || pair.run("salt-key -L").status == Some(0));
    let _events =
        Running(std::os::unix::process::CommandExt::process_group(&mut events, 0).spawn().unwrap());
    eventually("the subscription", || pair.site.read("events.log").contains("waiting"));
    let _minion = pair.start_minion();
    let data_of = |end: &str| {
        let tag = pair.site.expand(&format!("salt/beacon/web1/{end}"));
        let find = || {
            let all = pair.site.read("events");
            all.lines()
                .filter_map(|line| serde_json::from_str::<Value>(line).ok())
                .find(|event| event["tag"] == tag)
        };
        eventually(&tag, || find().is_some());
        find().unwrap()["data"].take()
    };
    assert_eq!(data_of("diskusage/")["mount"], "/");
    assert!(data_of("memusage/")["memusage"].is_f64() && data_of("busy/")["15m"].is_f64());
    assert_eq!(data_of("service/no-such")["no-such"], json!({"running": false}));
    pair.run("salt --timeout 60 web1 state.apply a").text();
    // The beacon is silent for a moment after the run, too.
    let count = std::cell::Cell::new(0);
    eventually("a change", || {
        for name in ["a.swp", "a"] {
            pair.site.write(&format!("watched/{}{name}", count.replace(count.get() + 1)), "");
        }
        std::thread::sleep(std::time::Duration::from_millis(200));
        pair.site.read("events").contains("IN_CREATE")
    });
    assert_eq!(data_of("inotify/@ROOT@/watched")["change"], "IN_CREATE");
    let all = pair.site.read("events");
    assert!(
        !all.contains("by-a-state")
            && !all.contains(".swp")
            && all.matches("memusage/").count() == 1,
        "{all}"
    );
}
