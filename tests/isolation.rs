//! No path, link or nested directory shows a render anything outside its own root.

use serde_json::json;

use crate::support::{Site, TOP_OF_A};

const SECRET: &str = "hunter-7731";

/// Every way in which a template can ask for a file.
const READERS: [&str; 7] = [
    "{% include 'PATH' %}",
    "{% import 'PATH' as found %}{{ found }}",
    "{% import_yaml 'PATH' as found %}{{ found }}",
    "{% import_text 'PATH' as found %}{{ found }}",
    "{% extends 'PATH' %}",
    "{{ salt['slsutil.renderer']('PATH') }}",
    "{{ salt['jinja.import_yaml']('PATH') }}",
];

/// Runs `check` with each root as the reader and the other as the holder of `hidden.sls`.
fn in_both_directions(check: impl Fn(&Site, &str, &str)) {
    for (own, other) in [("states", "pillar"), ("pillar", "states")] {
        check(
            &Site::with(&[
                (&format!("{other}/hidden.sls"), &format!("key: {SECRET}\n")),
                (&format!("{own}/open.sls"), "key: open\n"),
            ]),
            own,
            other,
        );
    }
}

#[track_caller]
fn assert_unreachable(site: &Site, own: &str, path: &str) {
    for reader in READERS {
        let render = |path| {
            site.write(&format!("{own}/a.sls"), site.expand(&reader.replace("PATH", path)));
            site.render(&format!("--root {own} a --stage text"))
        };
        assert!(render("open.sls").text().contains("open"), "{reader}");
        render(path).fails_with(&["a.sls:1"]).never_shows(SECRET);
    }
}

#[test]
fn dots_and_absolute_paths_reach_nothing() {
    in_both_directions(|site, own, other| {
        for start in ["..", "./..", "x/../..", "@ROOT@", "/@ROOT@", "salt://..", "file://@ROOT@"] {
            assert_unreachable(site, own, &format!("{start}/{other}/hidden.sls"));
        }
    });
}

#[test]
fn links_to_the_other_root_reach_nothing() {
    in_both_directions(|site, own, other| {
        site.link(&format!("{own}/relative.sls"), &format!("../{other}/hidden.sls"));
        site.link(&format!("{own}/absolute.sls"), &format!("@ROOT@/{other}/hidden.sls"));
        site.link(&format!("{own}/chain.sls"), "relative.sls");
        site.link(&format!("{own}/door"), &format!("../{other}"));
        site.link(&format!("{own}/up"), "..");
        // Not even a directory that links are allowed into opens the other root.
        site.configure("follow_links_into: ['@ROOT@']");
        for path in [
            "relative.sls",
            "absolute.sls",
            "chain.sls",
            "door/hidden.sls",
            &format!("up/{other}/hidden.sls"),
        ] {
            assert_unreachable(site, own, path);
        }
        site.render(&format!("--root {own} relative"))
            .fails_with(&["relative.sls"])
            .never_shows(SECRET);
    });
}

#[test]
fn a_root_nested_in_the_other_is_hidden_from_it() {
    in_both_directions(|site, own, other| {
        std::fs::rename(site.path(other), site.path(&format!("{own}/inner"))).unwrap();
        site.configure(&format!(
            "{}_roots: {{base: [{own}/inner]}}",
            if other == "states" { "file" } else { "pillar" }
        ));
        site.link(&format!("{own}/alias"), "inner");
        for path in ["inner/hidden.sls", "alias/hidden.sls", "x/../inner/hidden.sls"] {
            assert_unreachable(site, own, path);
        }
        site.write(&format!("{own}/a.sls"), "{{ salt['cp.list_master']() }}");
        assert_eq!(
            site.render(&format!("--root {own} a --stage text")).json(),
            json!({"a": "['a.sls', 'open.sls']\n"})
        );
        assert!(
            site.render(&format!("--root {other} hidden --stage text")).text().contains(SECRET)
        );
    });
}

#[test]
fn one_directory_cannot_be_both_roots() {
    let site = Site::with(&[("states/a.sls", "x: test.nop")]);
    site.link("pillar", "states");
    site.render("a").fails_with(&["both a state root and a pillar root"]);
}

#[test]
fn links_work_within_a_root_and_into_directories_that_the_config_names() {
    let site = Site::with(&[
        ("layer/real.txt", "layer"),
        ("vendor/real.txt", "vendor"),
        ("states/top.sls", TOP_OF_A),
    ]);
    site.link("states/to_layer.txt", "@ROOT@/layer/real.txt");
    site.link("states/vendored", "../vendor");
    let template = "{% include 'to_layer.txt' %} {% include 'vendored/real.txt' %}";
    site.configure("file_roots: {base: [states, layer]}");
    site.template(template, "").fails_with(&["vendored/real.txt", "follow_links_into"]);
    site.configure("file_roots: {base: [states, layer]}\nfollow_links_into: [vendor]");
    assert_eq!(site.template(template, "").text(), "layer vendor");
}

#[test]
fn a_managed_file_cannot_take_its_source_from_outside() {
    let site = Site::with(&[("pillar/hidden.sls", SECRET)]);
    site.write("states/a.sls", "/x: {file.managed: [source: 'salt://../pillar/hidden.sls']}");
    site.render("a --stage files").fails_with(&["outside the state root"]).never_shows(SECRET);
    site.write(
        "states/a.sls",
        site.expand("/x: {file.managed: [source: '@ROOT@/pillar/hidden.sls']}"),
    );
    let reply = site.render("a --stage files");
    assert_eq!(reply.json(), json!({}));
    assert!(reply.stderr.contains("not a salt:// file"));
}

#[test]
fn a_pipe_in_the_tree_is_refused_and_not_waited_on() {
    let site = Site::with(&[("states/top.sls", TOP_OF_A)]);
    assert!(
        std::process::Command::new("mkfifo")
            .arg(site.path("states/a.sls"))
            .status()
            .unwrap()
            .success()
    );
    site.render("").fails_with(&["a.sls", "not a regular file"]);
}

#[test]
fn templates_cannot_see_credentials_in_the_config() {
    let site = Site::with(&[]);
    site.configure(&format!(
        "mysql.pass: {SECRET}\ngitfs_password: {SECRET}\nvault: {{auth: \
        {{token: {SECRET}}}}}\nown: {{colour: teal}}"
    ));
    let reply = site.template(
        "{{ opts }} {{ salt['config.get']('mysql.pass') }} {{ \
        salt['config.option']('*', wildcard=True) }}",
        "",
    );
    assert!(reply.text().contains("teal"));
    reply.never_shows(SECRET);
}

#[test]
fn an_absolute_path_reads_only_inside_the_renders_own_root() {
    let site = Site::with(&[("states/own", "mine"), ("pillar/other", "hunter2")]);
    assert_eq!(site.template("{% include '@ROOT@/states/own' %}", "").text(), "mine");
    for path in ["pillar/other", "states/../pillar/other"] {
        site.template(&format!("{{% include '@ROOT@/{path}' %}}"), "")
            .fails_with(&[])
            .never_shows("hunter2");
    }
}

#[test]
fn pillar_is_told_that_it_cannot_have_a_file_of_the_state_tree() {
    in_both_directions(|site, own, _| {
        let read = |name| {
            let template = format!("{{{{ salt['cp.get_file_str']('salt://{name}') }}}}");
            site.write(&format!("{own}/a.sls"), template);
            site.render(&format!("--root {own} a --stage text"))
        };
        assert!(read("open.sls").text().contains("key: open"));
        if own == "states" {
            assert_eq!(read("hidden.sls").json(), json!({"a": "False\n"}));
        } else {
            read("hidden.sls").fails_with(&["only its own root"]).never_shows(SECRET);
        }
    });
}
