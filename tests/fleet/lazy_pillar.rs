//! Seeded templates that read and change pillar in every way, for minions whose pillars differ a little.

use fastrand::Rng;
use serde_json::{Value, json};

use crate::support::Site;

const SEEDS: u64 = 4;
const TEMPLATES: usize = 60;
const MINIONS: usize = 12;

/// `large` has too many keys to be listed, and `ports` has keys that are no strings.
const PILLAR: &str = "\
data:
  {{ 'a: 1' if grains.order else 'list: [1, {x: 2}]' }}
  {{ 'list: [1, {x: 2}]' if grains.order else 'a: 1' }}
  {{ 'extra: 0' if grains.extra else '' }}
  inner: {x: {{ grains.x }}, list: [3], inner: {a: {{ grains.a }}}, none: {}}
  ports: {80: {{ grains.x }}, a: 2, inner: {x: 4}}
  large:
    inner: {x: {{ grains.a }}, list: [5]}
    list: [6]
    {% for number in range(70 + grains.extra) %}
    k{{ number }}: {x: {{ grains.x if number == 1 else number }}}
    {% endfor %}
";

/// The first two are the same dict, as after a YAML alias.
const START: &str = "\
{% set twice = {'x': 7, 'list': [8]} %}{% set p = pillar.data %}
{% set d = {'inner': twice, 'large': {}, 'k1': twice, 'a': 9} %}{% set e = {'k2': 0, 'own': 1} %}
{% set q = p.inner %}{% set r = {} %}";

const MAPS: [&str; 14] = [
    "p",
    "p.inner",
    "p.inner.inner",
    "p.ports",
    "p.large",
    "p.large",
    "p.large.inner",
    "salt['pillar.get']('data:large:k1')",
    "d",
    "d.large",
    "twice",
    "e",
    "q",
    "r",
];
const KEYS: [&str; 9] =
    ["'a'", "'x'", "'list'", "'inner'", "'extra'", "'k1'", "'k2'", "'k70'", "80"];

/// M and N stand for maps, and K for a key.
const CHANGES: [&str; 20] = [
    "do M.update({'x': 10, 'new': [11]})",
    "do M.pop('a', none)",
    "do M.setdefault('extra', 12)",
    "do M.get('list', []).append(13)",
    "do M.get('k2', {}).update({'x': 14}) if M.get('k2') is mapping else none",
    "set q = M.copy()",
    "set r = M.copy()",
    "set q = salt['defaults.deepcopy'](M)",
    "set q, r = salt['defaults.deepcopy']([M, N])",
    "do salt['defaults.merge'](d, p)",
    "do salt['defaults.merge'](e, M)",
    "do salt['defaults.merge'](e, M, merge_lists=true)",
    "set r = salt['defaults.merge']({'list': [1, 15], 'k2': 16}, M, merge_lists=true)",
    "set r = salt['defaults.merge'](M, N, in_place=false)",
    "set q = salt['slsutil.merge'](M, N, merge_lists=true)",
    "set q = salt['pillar.get']('data', M, merge=true)",
    "set r = salt['pillar.get']('data:large', M, merge=true)",
    "set q = salt['grains.filter_by']({'default': {'a': 17, 'k1': 18}}, merge=M)",
    "set r = salt['config.get']('data:large', merge='recurse')",
    "for number in range(40) %}{{ p.large['k' ~ number].x }}{% endfor",
];
const READS: [&str; 16] = [
    "M.get(K, 'absent')",
    "M.get(K, 'absent')",
    "K in M",
    "M[K] is defined",
    "M | length",
    "'full' if M else 'empty'",
    "M | list",
    "M.values() | list",
    "M | first | default('none')",
    "M",
    "M | yaml",
    "[M, N] | yaml",
    "M | tojson",
    "M == N",
    "M.get(K, 0) is sameas N.get(K, 1)",
    "salt['pillar.get']('data:inner:' ~ K, 'absent')",
];

fn template(random: &mut Rng) -> String {
    let mut text = String::from(START);
    for step in 0..6 {
        let line = match random.bool() && step < 4 {
            true => format!("{{% {} %}}\n", random.choice(CHANGES).unwrap()),
            false => format!("{{{{ {} }}}}\n", random.choice(READS).unwrap()),
        };
        let [one, other] = [(); 2].map(|()| random.choice(MAPS).unwrap());
        text +=
            &line.replace('M', one).replace('N', other).replace('K', random.choice(KEYS).unwrap());
    }
    text
}

#[test]
fn lazy_reads_give_what_the_whole_pillar_gives_and_reuse_changes_nothing() {
    for seed in 0..SEEDS {
        let random = &mut Rng::with_seed(seed);
        let site = Site::with(&[("pillar/top.sls", "base: {'*': [a]}"), ("pillar/a.sls", PILLAR)]);
        for number in 0..TEMPLATES {
            let text = template(random);
            site.write(&format!("states/lazy/{number}.sls"), &text);
            site.write(
                &format!("states/whole/{number}.sls"),
                format!("{{% do pillar.values() | list %}}{text}"),
            );
        }
        site.write("states/top.sls", "base: {'*': ['lazy.*', 'whole.*']}");
        let minion = |number| {
            let [order, extra, x, a] = [(); 4].map(|()| u8::from(random.u8(..4) == 0));
            (format!("m{number}"), json!({"order": order, "extra": extra, "x": x, "a": a}))
        };
        site.write("fleet.json", Value::from_iter((0..MINIONS).map(minion)).to_string());
        let [reused, fresh] = ["", "--no-reuse"]
            .map(|flag| site.for_fleet(&format!("render --stage text {flag} --out json")));
        assert!(reused.text() == fresh.text(), "seed {seed}");
        for texts in fresh.json().as_object().unwrap().values() {
            for number in 0..TEMPLATES {
                let [lazy, whole] =
                    ["lazy", "whole"].map(|way| texts[format!("{way}.{number}")].as_str().unwrap());
                assert_eq!(lazy, whole, "{}", site.read(&format!("states/lazy/{number}.sls")));
            }
        }
    }
}

#[test]
fn imported_yaml_is_the_same_whether_the_host_or_the_template_parses_it() {
    let texts = [
        "a: &x [1, !!binary aGk=]\nb: *x\n3: a - b",
        "[]",
        "0",
        "# nothing",
        "a: 1\na: 2",
        "a: {{ grains.id }}",
    ];
    for text in texts {
        let import = "{% import_yaml 'data' as data %}{{ data }} {{ data | yaml }}";
        let site = Site::of_fleet(&[("states/a.sls", import), ("states/data", text)]);
        let [reused, fresh] = ["", "--no-reuse"]
            .map(|flag| site.for_fleet(&format!("render a --stage text {flag} --out jsonl")));
        assert_eq!((&reused.stdout, &reused.stderr), (&fresh.stdout, &fresh.stderr));
        assert_eq!(fresh.status, Some(i32::from(text.ends_with("a: 2"))), "{fresh:?}");
    }
}
