//! Sources that need no server: SQLite, commands and `file_tree`.

use std::fs;

use serde_json::json;

use crate::support::Site;

fn with_database() -> Site {
    let site = Site::with(&[]);
    let rows = r#"
        CREATE TABLE t(minion, a, b, c, d);
        INSERT INTO t VALUES ('web1', 'x', 'p', 1, NULL), ('web1', 'x', 'q', 2, 'two'),
            ('web1', 'x', 'q', 3, 'three'), ('web1', 'y', 'p', 4.5, NULL), ('db1', 'z', 'z', 0, 'hunter2');
        CREATE TABLE j(minion, doc);
        INSERT INTO j VALUES ('web1', '{"k": [1], "m": {"a": 1}}'), ('web1', '{"k": [2], "m": {"b": 2}}');"#;
    rusqlite::Connection::open(site.path("a.db")).unwrap().execute_batch(rows).unwrap();
    site
}

const DATABASE: &str = "sqlite3: {database: @ROOT@/a.db}\n";

#[test]
fn rows_nest_as_each_option_says() {
    let site = with_database();
    let query = |columns| format!("'SELECT {columns} FROM t WHERE minion = ?'");
    let (three, four) = (query("a, b, c"), query("a, b, c, d"));
    site.configure(&format!(
        "{DATABASE}ext_pillar:
          - sqlite3: [[{three}, 1]]
          - sqlite3:
              plain: {three}
              single: {}
              listed: {{query: {three}, as_list: true}}
              fields: {{query: {four}, depth: 2, as_list: true}}
              no_nulls: {{query: {four}, depth: 2, ignore_null: true}}
              with_lists: {{query: {three}, with_lists: '1,2'}}
              records: {{query: {four}, depth: 2, with_lists: [1]}}
              documents: {{query: 'SELECT doc FROM j WHERE minion = ?', as_json: true, as_list: true}}",
        query("a")
    ));
    let record = |c, d| json!({"c": c, "d": d});
    let [one, three, half] =
        [record(json!(1), None), record(json!(3), Some("three")), record(json!(4.5), None)];
    site.gives_as_salt(
        "--root pillar",
        json!({
            "x": {"b": "q", "c": 3}, "y": {"b": "p", "c": 4.5},
            "plain": {"x": {"p": 1, "q": 3}, "y": {"p": 4.5}},
            "single": {"x": "x", "y": "y"},
            "listed": {"x": {"p": 1, "q": [2, 3]}, "y": {"p": 4.5}},
            "fields": {"x": {"p": one, "q": {"c": [2, 3], "d": ["two", "three"]}}, "y": {"p": half}},
            "no_nulls": {"x": {"p": {"c": 1}, "q": three}, "y": {"p": {"c": 4.5}}},
            "with_lists": {"x": [[1], [2, 3]], "y": [[4.5]]},
            "records": {"x": [one, three], "y": [half]},
            "documents": {"k": [1, 2], "m": {"a": 1, "b": 2}},
        }),
    );
}

#[test]
fn an_id_stays_text_in_a_query_and_a_bad_query_is_named() {
    let site = with_database();
    let source = "ext_pillar: [sqlite3: {own: 'SELECT a, d FROM t WHERE minion = ?'}]\n";
    assert_eq!(
        site.pillar(&format!("{DATABASE}{source}id: \"' OR ''='\"")).json(),
        json!({"own": {}})
    );
    site.pillar(&format!("{DATABASE}{}", source.replace("FROM t", "FROM u")))
        .fails_with(&["query 'own'", "no such table"]);
    site.pillar(&format!("{}{source}", DATABASE.replace("a.db", "b.db")))
        .fails_with(&["unable to open", "b.db"]);
    assert!(!site.path("b.db").exists());
}

#[test]
fn an_id_stays_text_in_a_command_with_or_without_a_shell() {
    let (site, id) = (Site::with(&[]), "a b'\"; touch made; $(touch made) `touch made` *");
    let run = |line: &str, id: &str| {
        site.pillar(&json!({"id": id, "ext_pillar": [{"cmd_yaml": line}]}).to_string())
    };
    site.write("show", "#!/bin/sh\nprintf 'count: %s\\nid: |-\\n  %s\\n' $# \"$1\"");
    for line in ["sh show %s", "sh show %s | cat", "sh show '%s' | cat", "sh show \"%s\" | cat"] {
        assert_eq!(run(line, id).json(), json!({"count": 1, "id": id}), "{line}");
    }
    run("sh -c 'echo %s'", id).fails_with(&["part of a script"]);
    run("sh -c 'echo %s' | cat", id).fails_with(&["part of a script"]);
    run("cat %s", "--help").fails_with(&["an option"]);
    run("cat hosts/%s", "../grains.json").fails_with(&["another folder"]);
    assert!(!site.path("made").exists());
}

#[test]
fn file_tree_lays_a_host_over_its_groups_and_stays_in_its_folder() {
    let site = Site::with(&[
        ("tree/nodegroups/web/a", "group\n"),
        ("tree/nodegroups/web/b", "group\n\n"),
        ("tree/nodegroups/db/c", "hunter2"),
        ("tree/hosts/web1/a", "host\n"),
        ("outside", "hunter2"),
    ]);
    site.write("tree/hosts/web1/binary", b"\xff\n");
    fs::create_dir(site.path("tree/hosts/web1/empty")).unwrap();
    let settings =
        "ext_pillar: [file_tree: {root_dir: @ROOT@/tree}]\nnodegroups: {web: 'web*', db: 'db*'}\n";
    let want = json!({"a": "host", "b": "group\n", "binary": "b'\\xff'", "empty": {}});
    assert_eq!(site.pillar(settings).json(), want);
    site.pillar(&format!("{settings}id: ../nodegroups/db")).fails_with(&["name of a folder"]);
    site.pillar(&settings.replace("/tree", "/absent"))
        .fails_with(&["there is no directory", "absent"]);
    site.link("tree/hosts/web1/link", "@ROOT@/outside");
    site.pillar(settings)
        .fails_with(&["hosts/web1/link", "follow_links_into"])
        .never_shows("hunter2");
}
