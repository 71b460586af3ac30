//! `render --inventory`.

use serde_json::{Value, json};

use crate::support::{Reply, Site, TOP_OF_A};

fn site(pillar: &str) -> Site {
    Site::of_fleet(&[("pillar/top.sls", TOP_OF_A), ("pillar/a.sls", pillar)])
}

fn ids(reply: Reply) -> Vec<String> {
    reply.json().as_object().unwrap().keys().cloned().collect()
}

#[test]
fn one_failure_does_not_stop_the_rest() {
    let site = site("me: {{ grains.id }}\n{% if grains.id == 'web2' %}{{ nope }}{% endif %}");
    let reply = site.for_fleet("render --root pillar --out json");
    assert_eq!(reply.json_with(1), json!({"web1": {"me": "web1"}, "db1": {"me": "db1"}}));
    assert!(
        reply.stderr.contains("pillar/a.sls:2") && reply.stderr.contains("1 minion: web2"),
        "{reply:?}"
    );
    let lines = site.for_fleet("render --root pillar --out jsonl").stdout;
    let lines: Vec<Value> = lines.lines().map(|line| serde_json::from_str(line).unwrap()).collect();
    assert_eq!(lines[0], json!({"id": "web1", "result": {"me": "web1"}}));
    assert!(lines.len() == 3 && lines[1]["error"].as_str().unwrap().contains("nope"));
}

#[test]
fn a_limit_goes_by_id_grains_and_pillar() {
    let site = site("me: {{ grains.id }}");
    let limited = |target| {
        let mut command = site.command("--root pillar --out json -c conf --inventory fleet.json");
        Reply::of(command.args(["--limit", target]))
    };
    assert_eq!(ids(limited("web*")), ["web1", "web2"]);
    assert_eq!(ids(limited("G@os:Debian and not web1")), ["web2"]);
    assert_eq!(ids(limited("I@me:db1")), ["db1"]);
    limited("nobody").fails_with(&["selects no minion"]);
}

#[test]
fn an_inventory_is_read_however_it_was_saved() {
    let site = site("os: {{ grains.os }}\nid: {{ grains.id }}");
    let want = json!({"a": {"os": "X", "id": "a"}, "b": {"os": "Y", "id": "b"}});
    for text in [
        "\u{feff}{\"a\": {\"os\": \"X\", \"id\": \"b\"},\r\n\"b\": {\"os\": \"Y\"}}\r\n",
        "{\"a\": {\"os\": \"X\"}}\n{\"b\": {\"os\": \"Y\"}}\n",
        "a:\n  os: X\nb:\n  os: Y",
    ] {
        site.write("fleet.json", text);
        assert_eq!(site.for_fleet("render --root pillar --out json").json(), want, "{text}");
    }
    site.write("fleet.json", r#"{"a": {"os": "X"}, "b": "Minion did not return."}"#);
    assert!(site.for_fleet("render --root pillar").stderr.contains("did it not answer"));
    site.write("fleet.json", "{\n\"a\": [}");
    site.for_fleet("render").fails_with(&["fleet.json:2"]);
}

#[test]
fn a_masters_cache_is_an_inventory() {
    let site = site("os: {{ grains.os }}");
    site.write("new/grains/a.example.com.p", b"\x81\xa2os\xa1X");
    site.write("old/minions/a.example.com/data.p", b"\x81\xa6grains\x81\xa2os\xa1X");
    for folder in ["new", "new/grains", "old", "old/minions"] {
        let arguments = format!("--root pillar --out json -c conf --inventory {folder}");
        assert_eq!(
            Reply::of(&mut site.command(&arguments)).json(),
            json!({"a.example.com": {"os": "X"}})
        );
    }
}

#[test]
fn chance_and_the_network_are_never_reused() {
    let server = crate::mock::Server::saying(r#"{"asked": true}"#);
    let site = site("n: '{{ 24 | random_str }}'");
    site.configure(&format!("ext_pillar: [http_json: {{url: '{}/all'}}]", server.url));
    let all = site.for_fleet("render --root pillar --out json").json();
    assert!(all["web1"]["n"] != all["web2"]["n"] && all["web2"]["n"] != all["db1"]["n"], "{all}");
    assert_eq!(server.requests().len(), 3);
}

#[test]
fn fixtures_answer_for_the_machine_even_under_a_grant() {
    let site = site("there: {{ salt['file.file_exists']('/etc/' ~ grains.role) }}");
    let reply = site.for_fleet("render --root pillar --allow probes");
    assert!(reply.status == Some(1) && reply.stderr.contains("fixtures:"), "{reply:?}");
    site.configure("fixtures: {file.file_exists: {/etc/web: true, '*': false}}");
    let all = site.for_fleet("render --root pillar --out json").json();
    assert_eq!([&all["web1"]["there"], &all["db1"]["there"]], [true, false]);
}

#[test]
fn a_yaml_inventory_is_not_held_to_the_limits_of_one_render() {
    let site = Site::with(&[("states/top.sls", "base: {'*': [a]}")]);
    let flags = vec!["f"; 400].join(",");
    site.write(
        "all.yaml",
        (0..5200).map(|index| format!("h{index}: {{flags: [{flags}]}}\n")).collect::<String>(),
    );
    let mut command =
        site.command("--root states --stage top -c conf --inventory all.yaml --limit h1");
    assert!(crate::support::Reply::of(&mut command).text().contains("h1"));
}

#[test]
fn an_inventorys_ids_stay_as_they_are_written() {
    let site = Site::of_fleet(&[
        ("pillar/top.sls", "base: {'*': [a]}"),
        ("pillar/a.sls", "n: {{ grains.n }}"),
    ]);
    let text = "007: {n: 1}\n7: {n: 2}\nno: {n: no}\n1.10: {n: 007}\n";
    let want =
        serde_json::json!({"007": {"n": 1}, "7": {"n": 2}, "no": {"n": false}, "1.10": {"n": 7}});
    site.write("fleet.json", text);
    assert_eq!(site.for_fleet("render --root pillar --out json").json(), want);
    // As PowerShell saves what is redirected.
    let wide =
        format!("\u{feff}{text}").encode_utf16().flat_map(u16::to_le_bytes).collect::<Vec<_>>();
    site.write("fleet.json", wide);
    assert_eq!(site.for_fleet("render --root pillar --out json").json(), want);
    site.write("fleet.json", b"a: {}\ncaf\xe9: {}\n");
    site.for_fleet("render").fails_with(&["fleet.json:2: the file is not UTF-8 text"]);
}
