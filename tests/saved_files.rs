//! A file reads the same however an editor saved it.

use serde_json::json;

use crate::support::{Site, TOP_OF_A};

const FILES: [(&str, &str); 12] = [
    (
        "conf/minion",
        "file_roots:\n  base: [states]\npillar_roots:\n  base: [pillar]\next_pillar:\n  - stack: \
            @ROOT@/stack/main.cfg\n",
    ),
    ("grains.json", "{\n\"id\": \"web1\"\n}\n"),
    ("stack/main.cfg", "data.yml\n"),
    ("stack/data.yml", "stacked: |\n  one\n  two\n"),
    ("pillar/top.sls", "base:\n  '*': [a, b, c]\n"),
    ("pillar/a.sls", "#!yaml\ntext: |\n  one\n  two\n"),
    ("pillar/b.sls", "#!json\n{\"json\": 1}\n"),
    ("pillar/c.sls", "#!jinja|toml\ntoml = '''\n{{ grains.id }}\n'''\n"),
    ("states/top.sls", TOP_OF_A),
    ("states/data.yaml", "key: |\n  one\n  two\nlast: 1\n"),
    ("states/map.jinja", "{% import_yaml 'data.yaml' as data %}\n{% set name = data.key %}\n"),
    (
        "states/a.sls",
        "{% from 'map.jinja' import name %}\nx:\n  test.nop:\n    - data: {{ [name, pillar] | \
            json }}\n    - text: |\n        é\n",
    ),
];

#[test]
fn a_bom_crlf_or_no_final_newline_changes_nothing() {
    let clean = Site::with(&FILES).render("--stage low").json();
    let pillar = json!({"text": "one\ntwo\n", "json": 1, "toml": "web1\n", "stacked": "one\ntwo"});
    assert_eq!(
        (&clean[0]["data"], &clean[0]["text"]),
        (&json!(["one\ntwo\n", pillar]), &json!("é\n"))
    );
    let saves: [fn(&str) -> String; 3] = [
        |text| format!("\u{feff}{text}"),
        |text| text.replace('\n', "\r\n"),
        |text| text.trim_end().into(),
    ];
    for (path, text) in FILES {
        for save in saves {
            let site = Site::with(&FILES);
            site.write(path, site.expand(&save(text)));
            assert_eq!(site.render("--stage low").json(), clean, "{path} as {:?}", save(text));
        }
    }
}

#[test]
fn another_encoding_is_refused_with_the_place() {
    let site = Site::with(&[]);
    site.write("states/a.sls", b"a: test.nop\n# caf\xe9\n");
    site.render("a").fails_with(&["not UTF-8", "states/a.sls:2"]);
}

#[test]
fn a_first_byte_like_that_of_a_bom_is_text() {
    let site = Site::with(&[("pillar/top.sls", TOP_OF_A), ("pillar/a.sls", "ｷｰ: 1\n")]);
    assert_eq!(site.render("--root pillar").json(), json!({"ｷｰ": 1}));
}
