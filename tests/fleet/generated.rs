//! Seeded trees and fleets, whose files read grains, pillar and other files in every way.

use std::collections::BTreeSet;

use fastrand::Rng;
use serde_json::{Value, json};

use crate::support::Site;

const SEEDS: u64 = 12;
const EDITS: usize = 3;
const READS: [&str; 17] = [
    "1",
    "grains.id",
    "grains.get('rack', 'none')",
    "'zone' in grains",
    "grains | length",
    "salt['grains.get']('net:vlan', 0)",
    "salt['config.get']('rack', 'none')",
    "salt['match.grain']('rack:1')",
    "salt['match.glob']('*1')",
    "opts.id",
    "pillar.get('a', {}).get('x', 0)",
    "pillar.keys() | list",
    "salt['pillar.get']('b:y', 'none')",
    "opts.pillar.get('c', 0)",
    "salt['cp.list_master'](prefix='extra') | length",
    "salt['slsutil.file_exists']('extra/1')",
    "shared",
];
const FILES: [&str; 11] = [
    "pillar/a.sls",
    "pillar/b.sls",
    "pillar/c.sls",
    "pillar/lib.jinja",
    "pillar/top.sls",
    "states/a.sls",
    "states/b.sls",
    "states/c.sls",
    "states/lib.jinja",
    "states/top.sls",
    "states/file.j2",
];

fn content(path: &str, random: &mut Rng) -> String {
    let [one, two] = [(); 2].map(|()| READS[random.usize(..READS.len() - 1)]);
    let any = random.choice(READS).unwrap();
    let import = "{% from 'lib.jinja' import shared with context %}\n";
    let name = &path[7..8];
    match path {
        _ if path.ends_with("top.sls") => {
            format!(
                "base:\n  '*': [a]\n  'G@rack:{}': [b]\n  'm{}*': [c]\n",
                random.u8(..2),
                random.u8(..8)
            )
        }
        _ if path.ends_with(".jinja") => format!("{{% set shared = {one} %}}"),
        "states/file.j2" => {
            format!("{import}{{{{ {any} }}}}\n{{% include 'extra/0' ignore missing %}}")
        }
        _ if path.starts_with("pillar") => {
            format!("{import}{name}: {{{{ {{'x': {one}, 'y': {any}}} | json }}}}")
        }
        _ => format!(
            "{import}/{name}:\n  file.managed: [source: 'salt://file.j2', template: jinja]\n\
             {name}:\n  test.nop: [note: {{{{ ({two} if {one} else {any}) | json }}}}]"
        ),
    }
}

fn edit(site: &Site, random: &mut Rng) {
    let (path, root) =
        (random.choice(FILES).unwrap(), random.choice(["pillar", "states"]).unwrap());
    let extra = format!("{root}/extra/{}", random.u8(..2));
    match random.u8(..4) {
        0 if site.path(&extra).exists() => std::fs::remove_file(site.path(&extra)).unwrap(),
        0 => site.write(&extra, "extra\n"),
        _ => site.write(path, content(path, random)),
    }
}

fn site(random: &mut Rng) -> Site {
    let site = Site::with(&[]);
    FILES.iter().for_each(|path| site.write(path, content(path, random)));
    let minion = |number| {
        let values = [json!(0), json!(1), json!(true), json!("1"), json!({"vlan": 1}), json!(null)];
        let grains = ["rack", "zone", "net"]
            .map(|name| (name.to_owned(), random.choice(values.clone()).unwrap()));
        (
            format!("m{number}"),
            Value::from_iter(grains.into_iter().filter(|(_, value)| !value.is_null())),
        )
    };
    site.write("fleet.json", Value::from_iter((0..12).map(minion)).to_string());
    site.commit("");
    site
}

/// The pillar, the lowstate and the files of each minion, which reuse must not change by a byte.
fn full_render(site: &Site, seed: u64) -> [Value; 3] {
    ["--root pillar", "--stage low", "--stage files"].map(|part| {
        let [reused, fresh] = ["", "--no-reuse"]
            .map(|flag| site.for_fleet(&format!("render {part} {flag} --out json")));
        assert_eq!((reused.text(), &reused.stderr), (fresh.text(), &fresh.stderr), "seed {seed}");
        fresh.json()
    })
}

/// `diff` renders both versions with one cache, so it also shows reuse across an edit.
#[test]
fn reuse_changes_nothing_and_diff_agrees_with_two_full_renders() {
    let mut changes = 0;
    for seed in 0..SEEDS {
        let random = &mut Rng::with_seed(seed);
        let site = site(random);
        let mut before = full_render(&site, seed);
        for _ in 0..EDITS {
            edit(&site, random);
            let after = full_render(&site, seed);
            let [reused, fresh] = ["", "--no-reuse"]
                .map(|flag| site.for_fleet(&format!("diff HEAD {flag} --out json")));
            assert_eq!(reused.stdout, fresh.stdout, "seed {seed}");
            let mut want = BTreeSet::new();
            for (part, (old, new)) in
                ["pillar", "state", "file"].into_iter().zip(before.iter().zip(&after))
            {
                let differing =
                    old.as_object().unwrap().iter().filter(|(id, own)| new[id] != **own);
                want.extend(differing.map(|(id, _)| (id.clone(), part.to_owned())));
            }
            let mut got = BTreeSet::new();
            for group in reused.json_with(i32::from(!want.is_empty()))["groups"].as_array().unwrap()
            {
                for change in group["changes"].as_array().unwrap() {
                    let ids = group["minions"].as_array().unwrap().iter();
                    got.extend(ids.map(|id| {
                        (
                            id.as_str().unwrap().to_owned(),
                            change["part"].as_str().unwrap().to_owned(),
                        )
                    }));
                }
            }
            assert_eq!(got, want, "seed {seed}");
            changes += want.len();
            site.commit("");
            before = after;
        }
    }
    assert!(changes > 100, "the edits changed too little to show anything: {changes}");
}
