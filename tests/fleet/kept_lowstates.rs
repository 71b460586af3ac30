//! Seeded states with one minion's own values in every kind of place, lowered with and without reuse.

use fastrand::Rng;
use serde_json::{Value, json};

use crate::support::Site;

const SEEDS: u64 = 150;
const STATES: usize = 4;

/// V stands for a value that may differ between minions, and OTHER for an earlier state's number.
const ARGUMENTS: [&str; 18] = [
    "note: V",
    "note: V",
    "note: [V]",
    "data: {own: V}",
    "data: {{ {'a': 1, 'b': 2} if grains.number % 2 else {'b': 2, 'a': 1} }}",
    "{tag: 1, note: V}",
    "name: nV",
    "names: [x, {y: [note: 1]}]",
    "names: [x, yV]",
    "order: V",
    "__id__: s0",
    "require: [test: sOTHER]",
    "watch: [test: sOTHER]",
    "prereq: [test: sOTHER]",
    "require_in: [test: last]",
    "watch_in: [test: label1]",
    "use: [test: sOTHER]",
    "use_in: [test: last]",
];
const ENDINGS: [&str; 7] = [
    "",
    "",
    "extend: {s1: {test: [note: 1]}}",
    "extend: {s1: {test: [tag: V]}}",
    "extend: {label1: {test: [extra: 1]}}",
    "exclude: [id: sV]",
    "{{ 'include: [c]' if grains.number == 5 else '' }}",
];

/// The last gives values that are equal in Python, and are not the same.
const VALUES: [&str; 5] = [
    "1",
    "{{ grains.number }}",
    "{{ grains.number }}",
    "{{ grains.number % 2 }}",
    "{{ [1, 1.0, true][grains.number % 3] }}",
];

fn site(random: &mut Rng) -> Site {
    let mut files = [String::from("include: [b]\n"), String::from("s0: test.nop\n")];
    for number in 1..STATES {
        let other = random.usize(..number).to_string();
        let arguments =
            [(); 2].map(|()| random.choice(ARGUMENTS).unwrap().replace("OTHER", &other));
        files[number % 2] +=
            &format!("s{number}:\n  test.nop: [{}]\n  cmd.run: [note: V]\n", arguments.join(", "));
    }
    files[0] += "last: {test.nop: [label: labelV]}\n";
    files[1] += random.choice(ENDINGS).unwrap();
    let site =
        Site::with(&[("states/top.sls", "base: {'*': [a]}"), ("states/c.sls", "c: test.nop")]);
    for (name, text) in ["a", "b"].iter().zip(files) {
        let part = |part: &str| match part.strip_suffix('V') {
            Some(before) => format!("{before}{}", random.choice(VALUES).unwrap()),
            None => part.into(),
        };
        site.write(
            &format!("states/{name}.sls"),
            text.split_inclusive('V').map(part).collect::<String>(),
        );
    }
    let minion = |index: usize| {
        let disabled = if index == 6 { vec!["cmd.*"] } else { vec![] };
        (format!("m{index}"), json!({"number": (index + 1) % 6, "state_runs_disabled": disabled}))
    };
    site.write("fleet.json", Value::from_iter((0..9).map(minion)).to_string());
    site
}

#[test]
fn an_adapted_lowstate_is_the_same_bytes_as_one_that_is_lowered_anew() {
    let mut adapted = 0;
    for seed in 0..SEEDS {
        let site = site(&mut Rng::with_seed(seed));
        let [reused, fresh] = ["--log-level debug", "--no-reuse"]
            .map(|flag| site.for_fleet(&format!("render --stage low {flag} --out jsonl")));
        assert_eq!((&reused.stdout, reused.status), (&fresh.stdout, fresh.status), "seed {seed}");
        adapted += reused.stderr.matches("adapting a kept lowstate").count();
    }
    assert!(adapted > 200, "too few lowstates were adapted to show anything: {adapted}");
}

#[test]
fn a_kept_top_file_gives_each_minion_its_own_entries_in_order() {
    let top = "base:\n  web2: [a]\n  'web*': [b]\n  L@db1,web2,web2: [c]\n  'web1,db1': [match: list, d]\n  \
        not web1: [e]\n  web3: [match: glob, a]";
    let site = Site::with(&[("states/top.sls", top), ("pillar/top.sls", top)]);
    ["a", "b", "c", "d", "e"].iter().for_each(|name| site.write(&format!("pillar/{name}.sls"), ""));
    let ids = ["x1", "x2", "x3", "x4", "web1", "web2", "web3", "db1"];
    site.write("fleet.json", Value::from_iter(ids.map(|id| (id, json!({})))).to_string());
    for root in ["states", "pillar"] {
        let tops = site.for_fleet(&format!("render --root {root} --stage top --out json")).json();
        let got = ["web1", "web2", "web3", "db1"].map(|id| &tops[id]["base"]);
        assert_eq!(
            json!(got),
            json!([["b", "d"], ["a", "b", "c", "e"], ["b", "e", "a"], ["c", "d", "e"]])
        );
    }
}
