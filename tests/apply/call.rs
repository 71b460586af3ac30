//! `hostctl call`, and the binary under the name `salt-call`.

use std::os::unix::fs::MetadataExt;
use std::process::Command;

use serde_json::{Value, json};

use crate::support::{HOSTCTL, Reply, Site, TOP_OF_A};

fn site() -> Site {
    let site = Site::with(&[
        ("states/top.sls", TOP_OF_A),
        (
            "states/a.sls",
            "@ROOT@/made: {file.managed: [contents: '{{ pillar.get('word', 'none') }} {{ grains.id }}']}",
        ),
        (
            "states/b.sls",
            "one: test.nop\ntwo: {test.nop: [require: [one]]}\nthree: test.fail_without_changes",
        ),
        ("pillar/top.sls", TOP_OF_A),
        ("pillar/a.sls", "word: stored\napp: {ports: [80, '81'], 2: two}"),
    ]);
    site.link("bin/salt-call", HOSTCTL);
    site
}

fn call(site: &Site, words: &[&str]) -> Reply {
    Reply::of(site.hostctl("call -c conf --grains grains.json --out json").args(words))
}

#[test]
fn functions_answer_under_local() {
    let site = site();
    for (words, want) in [
        (&["test.ping"][..], json!(true)),
        (&["test.echo", "a: b # c"], json!("a: b # c")),
        (&["test.echo", "text=[1, {a: true}, '2']"], json!([1, {"a": true}, "2"])),
        (&["test.echo", "-1"], json!(-1)),
        (&["pillar.get", "app:ports"], json!([80, "81"])),
        (&["pillar.get", "missing", "default=1.5"], json!(1.5)),
        (
            &["pillar.item", "word", "pillar={\"word\": \"given\"}", "unmask=True"],
            json!({"word": "given"}),
        ),
        (&["pillar.items"], json!({"word": "stored", "app": {"ports": [80, "81"], "2": "two"}})),
        (&["grains.get", "os"], json!("Debian")),
        (&["grains.filter_by", "{Debian: apt, default: other}"], json!("apt")),
        (&["slsutil.renderer", "string={{ grains.id }}: {{ n }}", "n=2"], json!({"web1": 2})),
        (&["slsutil.renderer", "salt://top.sls"], json!({"base": {"*": ["a"]}})),
        (&["file.directory_exists", "/"], json!(true)),
        (&["cmd.run", "echo a | tr a b"], json!("b")),
        (&["state.show_top"], json!({"base": ["a"]})),
        (&["state.show_states"], json!(["a"])),
    ] {
        assert_eq!(call(&site, words).json(), json!({"local": want}), "{words:?}");
    }
    for (words, arguments) in [
        (&["state.show_highstate"][..], "--stage high"),
        (&["state.show_sls", "a,b"], "a b --stage high"),
        (&["state.show_lowstate"], "--stage low"),
        (&["state.show_low_sls", "mods=b"], "b --stage low"),
    ] {
        assert_eq!(call(&site, words).json()["local"], site.render(arguments).json());
    }
}

#[test]
fn the_state_functions_choose_what_runs() {
    let site = site();
    for (words, want) in [
        (&["state.apply", "test=True"][..], "@ROOT@/made"),
        (&["state.test"], "@ROOT@/made"),
        (&["state.sls", "b,a", "exclude=a"], "one two three"),
        (&["state.apply", "b", "exclude=[{id: three}]"], "one two"),
        (&["state.sls_id", "two", "b"], "one two"),
        (&["state.single", "test.nop", "name=alone"], "alone"),
    ] {
        let printed: Value =
            serde_json::from_str(&site.expand_back(&call(&site, words).stdout)).unwrap();
        let ids: Vec<_> = printed["local"]
            .as_object()
            .unwrap()
            .values()
            .map(|state| state["__id__"].as_str().unwrap())
            .collect();
        assert_eq!(ids.join(" "), want, "{words:?}");
    }
    assert!(!site.path("made").exists());
    call(
        &site,
        &["state.single", "file.managed", &site.expand("@ROOT@/one"), "contents=hi", "mode=0600"],
    )
    .text();
    assert_eq!(site.snapshot("")["one"], "file 0600 hi\n");
}

#[test]
fn exit_statuses_are_salts() {
    let site = site();
    let statuses = |words: &[&str]| {
        [&[][..], &["--retcode-passthrough"]]
            .map(|flag| call(&site, &[words, flag].concat()).status.unwrap())
    };
    assert_eq!(statuses(&["state.apply", "b"]), [1, 2]);
    assert_eq!(statuses(&["state.apply", "missing"]), [1, 1]);
    assert_eq!(statuses(&["state.apply", "tset=True"]), [1, 1]);
    assert_eq!(statuses(&["cmd.run", "exit 7"]), [1, 7]);
    assert_eq!(statuses(&["no.such"]), [255, 255]);
    assert_eq!(statuses(&["test.false"]), [0, 0]);
    site.write("pillar/a.sls", "{{ broken }}");
    assert_eq!(statuses(&["state.apply"]), [1, 5]);
    assert_eq!(statuses(&["grains.items"]), [0, 0]);
    call(&site, &["state.apply"]).says(&["\"local\": [", "broken"]);
}

#[test]
fn the_command_lines_of_packer_vagrant_and_kitchen_work() {
    let site = site();
    for (line, made) in [
        (
            "--local state.highstate --file-root=@ROOT@/states --pillar-root=@ROOT@/pillar --retcode-passthrough -l info --id=packer",
            "stored packer\n",
        ),
        (
            "state.highstate --retcode-passthrough --local --log-level=debug --force-color --id=vagrant pillar={\"word\":\"given\"}",
            "given vagrant\n",
        ),
        (
            "--state-output=changes --config-dir=@ROOT@/conf state.highstate --log-level=info --id=kitchen --no-color --retcode-passthrough",
            "stored kitchen\n",
        ),
        ("--local saltutil.sync_all", "stored kitchen\n"),
        ("--version", "stored kitchen\n"),
    ] {
        let mut command = Command::new(site.path("bin/salt-call"));
        command
            .current_dir(site.path(""))
            .env("SALT_CONFIG_DIR", site.path("conf"))
            .args(site.expand(line).split(' '));
        let reply = Reply::of(&mut command);
        assert!(
            reply.text().contains(if line == "--version" { "salt-call 3008.4" } else { "local:" }),
            "{reply:?}"
        );
        assert_eq!(site.read("made"), made);
    }
}

#[test]
fn other_formats_have_salts_shape() {
    let site = site();
    for (format, want) in [
        (
            "nested",
            "local:\n    ----------\n    2:\n        two\n    ports:\n        - 80\n        - 81",
        ),
        ("yaml", "local:\n  ports:\n  - 80\n  - '81'\n  2: two"),
        ("txt", "local: {'ports': [80, '81'], 2: 'two'}"),
        ("newline_values_only", "80\n81\ntwo"),
    ] {
        assert_eq!(
            Reply::of(
                &mut site.hostctl(&format!("call -c conf --id web1 pillar.get app --out={format}"))
            )
            .text(),
            want
        );
    }
}

#[test]
fn a_copied_directory_keeps_the_modes_within_it_only_with_remove_existing() {
    let site = Site::with(&[
        ("from/sub/run", "new"),
        ("from/old", "new"),
        ("to/old", "old"),
        ("usual", ""),
    ]);
    [("from", 0o750), ("from/sub/run", 0o700), ("to/old", 0o640)]
        .into_iter()
        .for_each(|(path, mode)| site.chmod(path, mode));
    let mode = |path| std::fs::metadata(site.path(path)).unwrap().mode() & 0o777;
    let copy = |more| {
        let [from, to] = ["@ROOT@/from", "@ROOT@/to"].map(|path| site.expand(path));
        call(&site, &["file.copy", &from, &to, "recurse=True", more]).text();
        assert_eq!([site.read("to/sub/run"), site.read("to/old")], ["new", "new"]);
        ["to", "to/sub/run", "to/old"].map(mode)
    };
    assert_eq!(copy("remove_existing=False"), [0o750, mode("usual"), 0o640]);
    assert_eq!(copy("remove_existing=True"), [0o750, 0o700, mode("usual")]);
}

#[test]
fn a_link_to_a_directory_that_is_moved_to_itself_stays() {
    let site = Site::with(&[("real/file", "kept")]);
    site.link("link", "real");
    let link = site.expand("@ROOT@/link");
    call(&site, &["file.move", &link, &link]).text();
    assert_eq!(site.read("link/file"), "kept");
}
