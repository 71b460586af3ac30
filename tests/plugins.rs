//! `hostctl plugin`, as far as it goes without a toolchain. `services/authors.rs` has the rest.

use std::fs;
use std::os::unix::fs::PermissionsExt;
use std::time::UNIX_EPOCH;

use serde_json::json;

use crate::support::{Reply, Site, repository};

const COUNTING: [(&str, &str); 1] = [("states/a.sls", "#!old count\n")];

#[test]
fn components_of_the_first_contract_still_load() {
    let site = Site::with(&[
        COUNTING[0],
        ("stack/a.cfg", "a.yml"),
        ("stack/a.yml", "id: {{ minion_id }}"),
    ]);
    site.install("contract-1.0.0/renderer.wasm", "old");
    site.install("contract-1.0.0/pillar.wasm", "oldstack");
    let described = site.plugin("inspect old --out json").json();
    assert_eq!([&described["contract"], &described["kind"]], ["hostctl:plugin@1.0.0", "renderer"]);
    assert_eq!(site.render("a --stage text").json(), json!({"a": {"renders": 1}}));
    let settings =
        "ext_pillar: [oldstack: @ROOT@/stack/a.cfg]\ngrants: {oldstack: {files: [@ROOT@/stack]}}";
    assert_eq!(site.pillar(settings).json(), json!({"id": "web1"}));
}

#[test]
fn components_of_contract_1_1_0_still_load() {
    let site = Site::with(&COUNTING);
    site.install("contract-1.1.0/probe.wasm", "old");
    assert_eq!(site.render("a --stage text").json(), json!({"a": {"renders": 1}}));
    site.install("contract-1.1.0/courier.wasm", "courier");
    let described = site.plugin("inspect courier --out json").json();
    assert_eq!(described["contract"], "hostctl:plugin@1.1.0");
    assert_eq!(
        described["capabilities"],
        json!(["commands", "decryption", "http", "secrets", "sql"])
    );
}

#[test]
fn components_of_contract_1_2_0_still_load() {
    let site = Site::with(&COUNTING);
    site.install("contract-1.2.0/probe.wasm", "old");
    assert_eq!(site.plugin("inspect old --out json").json()["contract"], "hostctl:plugin@1.2.0");
    assert_eq!(site.render("a --stage text").json(), json!({"a": {"renders": 1}}));
}

#[test]
fn the_usual_renderers_need_no_cache_and_the_others_are_compiled_once() {
    let site = Site::with(&[
        ("states/a.sls", "a: test.nop"),
        ("states/b.sls", "#!json\n{}"),
        ("file", ""),
    ]);
    let compiles = |sls: &str, cache: &str| {
        let mut command = site.command(&format!("{sls} -c conf --grains grains.json -l info"));
        let reply = Reply::of(command.env("XDG_CACHE_HOME", site.path(cache)));
        reply.text();
        reply.stderr.matches("compiling a plugin").count()
    };
    // No folder can be made under a file, which stands for a home that cannot be written.
    assert_eq!([compiles("a", "file"), compiles("b", "file"), compiles("b", "file")], [0, 1, 1]);
    assert_eq!([compiles("a", "cache"), compiles("b", "cache"), compiles("b", "cache")], [0, 1, 0]);
}

#[test]
fn a_plugin_stored_in_format_1_opens() {
    let site = Site::with(&COUNTING);
    for extension in ["wasm", "json"] {
        let stored =
            repository().join("tests/guests/contract-1.0.0/renderer").with_extension(extension);
        site.write(&format!("kept/old.{extension}"), fs::read(stored).unwrap());
    }
    site.configure("plugin_dir: kept");
    assert_eq!(site.render("a --stage text").json(), json!({"a": {"renders": 1}}));
    assert_eq!(site.plugin("list -c conf --out json").json()["old"]["status"], "installed");
}

#[test]
fn inspect_lists_only_the_capabilities_that_a_plugin_uses() {
    let site = Site::with(&[]);
    for (file, capabilities) in [
        ("tests/guests/courier.wasm", json!(["commands", "decryption", "http", "secrets", "sql"])),
        ("host/sandbox/guests/vault.wasm", json!(["http"])),
        ("host/sandbox/guests/stack.wasm", json!([])),
    ] {
        site.write("a.wasm", fs::read(repository().join(file)).unwrap());
        let described = site.plugin("inspect a.wasm --out json").json();
        assert_eq!(described["capabilities"], capabilities);
        assert_eq!(
            [&described["contract"], &described["kind"]],
            ["hostctl:plugin@1.3.0", "ext-pillar"]
        );
    }
}

#[test]
fn a_changed_file_is_refused_even_when_its_code_is_cached() {
    let site = Site::with(&COUNTING);
    site.install("probe.wasm", "old");
    site.render("a --stage text").json();
    site.write(
        "data/hostctl/plugins/old.wasm",
        include_bytes!("guests/contract-1.0.0/renderer.wasm"),
    );
    site.render("a --stage text").fails_with(&["old.wasm has changed", "plugin install"]);
    let listed = site.plugin("list --out json").json();
    assert_eq!([&listed["old"]["status"], &listed["mysql"]["status"]], ["changed", "built-in"]);
    site.write("data/hostctl/plugins/old.json", "{\"format\": 2}");
    site.render("a --stage text").fails_with(&["old.json is damaged"]);
}

#[test]
fn install_refuses_what_is_not_a_plugin_or_not_the_one_meant() {
    let site = Site::with(&[]);
    site.write("a.wasm", include_bytes!("guests/probe.wasm"));
    site.write("core.wasm", b"\0asm\x01\0\0\0");
    for (arguments, cause) in [
        ("grains.json", "not a WebAssembly component"),
        ("core.wasm", "not a WebAssembly component"),
        ("absent.wasm", "cannot read absent.wasm"),
        ("a.wasm --sha256 00", "not the one given"),
        ("a.wasm --name yaml", "is hostctl's own"),
        ("a.wasm --name py", "is hostctl's own"),
        ("a.wasm --name ../a", "cannot name a plugin"),
    ] {
        site.plugin(&format!("install {arguments}")).fails_with(&[cause]);
    }
    assert!(!site.path("data").exists());
}

#[test]
fn compiled_code_is_kept_by_content_where_only_the_user_can_write() {
    let site = Site::with(&COUNTING);
    site.install("probe.wasm", "old");
    let render = || {
        let mut command = site.command("a --stage text -c conf --grains grains.json --out json");
        assert_eq!(
            Reply::of(command.env("XDG_CACHE_HOME", site.path("cache"))).json()["a"]["renders"],
            1
        );
    };
    let folder = site.path("cache/hostctl/compiled");
    render();
    let file = fs::read_dir(&folder).unwrap().next().unwrap().unwrap().path();
    let digest = site.plugin("inspect old --out json").json()["sha256"].take();
    assert!(file.to_str().unwrap().contains(digest.as_str().unwrap()));
    let written = || file.metadata().unwrap().modified().unwrap();
    let first = written();
    render();
    assert_eq!(written(), first, "it is used again");

    fs::write(&file, "damaged").unwrap();
    fs::set_permissions(&folder, PermissionsExt::from_mode(0o777)).unwrap();
    render();
    assert_eq!(fs::read(&file).unwrap(), b"damaged", "an open folder is left alone");
    fs::set_permissions(&folder, PermissionsExt::from_mode(0o700)).unwrap();
    let long_ago = fs::FileTimes::new().set_accessed(UNIX_EPOCH).set_modified(UNIX_EPOCH);
    fs::File::create(folder.join("unused")).unwrap().set_times(long_ago).unwrap();
    render();
    assert!(!folder.join("unused").exists());
    assert!(file.metadata().unwrap().len() > 1000, "damaged code is replaced");
}

#[test]
fn new_leaves_an_existing_folder_alone() {
    let site = Site::with(&[("mine/plugin.py", "mine")]);
    site.plugin("new --lang python mine").fails_with(&["not an empty folder"]);
    assert_eq!(fs::read(site.path("mine/plugin.py")).unwrap(), b"mine");
}

#[test]
fn python_that_is_not_built_says_how_to_build_it() {
    let site = Site::with(&[
        ("states/a.sls", "#!py\ndef run(): return {}"),
        ("states/_modules/own.py", "def f(): return 1"),
    ]);
    site.render("a").fails_with(&["`hostctl plugin build --python`", "a.sls"]);
    site.template("{{ salt.own.f() }}", "")
        .fails_with(&["`hostctl plugin build --python`", "t.sls:1"]);
    assert_eq!(site.template("{{ salt.grains.get('os') }}", "").text(), "Debian");
    site.configure("plugin_dir: kept");
    site.render("a").fails_with(&["`hostctl plugin build --python --plugin-dir kept`"]);
}
