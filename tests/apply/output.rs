//! The highstate view, and what it hides.

use std::os::unix::fs::MetadataExt;
use std::process::Command;

use crate::support::{Reply, Site};

const STATES: &str = "conf: {file.managed: [name: @ROOT@/out/f, contents: new]}\nfine: test.nop\nbad: test.fail_without_changes";

fn shown(arguments: &str) -> (Option<i32>, String) {
    let site = Site::of_states(STATES);
    site.write("out/f", "old\n");
    let reply = Reply::of(&mut site.applying(&format!("t {arguments}")));
    let steady = |line: &str| match ["Started:", "Duration:", "Total run time:"]
        .iter()
        .find_map(|label| line.find(label))
    {
        Some(start) => format!("{}…\n", &line[..start]),
        None => format!("{line}\n"),
    };
    (reply.status, site.expand_back(&reply.stdout).lines().map(steady).collect())
}

const SUMMARY: &str = "
Summary for local
------------
Succeeded: 2 (changed=1)
Failed:    1
------------
Total states run:     3
…
";

#[test]
fn a_run_is_shown_in_salts_layout() {
    let states = [
        "local:",
        "----------",
        "          ID: conf",
        "    Function: file.managed",
        "        Name: @ROOT@/out/f",
        "      Result: True",
        "     Comment: File @ROOT@/out/f was updated",
        "     …",
        "    …",
        "     Changes:   ",
        "              ----------",
        "              diff:",
        "                  --- ",
        "                  +++ ",
        "                  @@ -1 +1 @@",
        "                  -old",
        "                  +new",
        "----------",
        "          ID: bad",
        "    Function: test.fail_without_changes",
        "      Result: False",
        "     Comment: Failure!",
        "     …",
        "    …",
        "     Changes:   \n",
    ];
    assert_eq!(shown("--state-verbose False"), (Some(1), states.join("\n") + SUMMARY));
    let terse = "local:
  Name: conf - Function: file.managed - Result: Changed - …
  Name: fine - Function: test.nop - Result: Clean - …
  Name: bad - Function: test.fail_without_changes - Result: Failed - …
";
    assert_eq!(
        shown("--state-output terse_id --retcode-passthrough"),
        (Some(2), [terse, SUMMARY].concat())
    );
    for (detail, in_full) in [("full", 3), ("changes", 2), ("mixed", 1)] {
        assert_eq!(
            shown(&format!("--state-output={detail}")).1.matches("   ID: ").count(),
            in_full
        );
    }
    assert!(shown("--test").1.contains("Succeeded: 2 (unchanged=1, changed=1)"));
}

#[test]
fn a_diff_is_coloured_and_content_cannot_steer_the_terminal() {
    let (_, text) = shown("--force-color");
    assert!(
        text.contains(
            "\x1b[31m                  -old\x1b[0m\n\x1b[32m                  +new\x1b[0m"
        ),
        "{text:?}"
    );
    let site = Site::of_states("\"id\\e[2J\": {cmd.run: [name: \"printf '\\e[2J'\"]}");
    Reply::of(&mut site.applying("t")).says(&["id?[2J"]).never_shows("\x1b");
}

#[test]
fn hidden_content_is_in_no_output() {
    let hidden = [
        "file.managed: [name: @ROOT@/out/a, contents: hunter2",
        "file.managed: [name: @ROOT@/out/new, contents: hunter2, new_file_diff: true",
        "file.managed: [name: @ROOT@/out/refused, contents: hunter2, check_cmd: sh -c 'cat $0; false'",
        "file.recurse: [name: @ROOT@/out, source: 'salt://tree'",
        "file.serialize: [name: @ROOT@/out/c, dataset: {k: hunter2}",
        "file.replace: [name: @ROOT@/out/d, pattern: old, repl: hunter2",
        "file.append: [name: @ROOT@/out/e, text: hunter2",
        "file.line: [name: @ROOT@/out/f, mode: replace, match: old, content: hunter2",
        "file.blockreplace: [name: @ROOT@/out/g, content: hunter2, append_if_not_found: true",
        "file.keyvalue: [name: @ROOT@/out/h, key: k, value: hunter2",
    ];
    let states = hidden
        .iter()
        .enumerate()
        .map(|(index, state)| format!("s{index}: {{{state}, show_changes: false]}}\n"));
    let others = "n: {cmd.run: [name: cat @ROOT@/out/a, no_log: true]}\nh: {cmd.run: [name: cat @ROOT@/out/a, hide_output: true]}";
    let site = Site::of_states(&(states.collect::<String>() + others));
    site.write("states/tree/b", "hunter2");
    for arguments in ["--test", "--test --out json", "", "--out json"] {
        "abcdefgh".chars().for_each(|name| site.write(&format!("out/{name}"), "k=old-hunter2\n"));
        Reply::of(&mut site.applying(&format!("t {arguments}")))
            .says(&["<show_changes=False>"])
            .never_shows("hunter2");
    }
}

#[test]
fn changes_have_the_keys_that_salts_have() {
    let site = Site::of_states(
        "@ROOT@/out/link: {file.directory: [force: true]}
@ROOT@/out/real: {file.directory: [recurse: [mode, silent], file_mode: '0600']}
'a:b': {grains.present: [value: 1]}
blank: {grains.absent: [name: 'a:b']}
gone: {grains.absent: [name: a, destructive: true, force: true]}",
    );
    site.write("out/real/file", "");
    site.link("out/link", "real");
    let reply = site.apply("t");
    let changes: Vec<_> =
        reply.is("ccccc").states().iter().map(|it| it["changes"].clone()).collect();
    assert!(changes[0]["forced"].is_string(), "{changes:?}");
    assert_eq!(changes[1]["mode"], "0600");
    assert!(changes[1].get("recursion").is_some(), "{changes:?}");
    assert_eq!(changes[2]["a"]["b"], 1);
    assert_eq!(changes[3]["grain"], "a:b");
    assert_eq!(changes[4]["deleted"], "a");
}

#[test]
fn a_git_state_that_fails_after_emptying_its_target_reports_that() {
    let site = Site::of_states(
        "@ROOT@/nowhere: {git.detached: [target: @ROOT@/out/a, rev: v1, force_clone: true]}
@ROOT@/out/b: {git.present: [force: true, shared: nonsense]}",
    );
    site.write("out/a/mine", "");
    site.write("out/b/mine", "");
    let reply = site.apply("t");
    let reported =
        reply.states().into_iter().map(|it| (it["result"].clone(), it["changes"].to_string()));
    assert_eq!(
        Vec::from_iter(reported),
        [
            (false.into(), r#"{"forced clone":true}"#.into()),
            (false.into(), r#"{"forced init":true}"#.into())
        ]
    );
}

#[test]
fn a_hard_reset_at_the_wanted_commit_leaves_the_branch_checked_out() {
    let site = Site::of_states(
        "@ROOT@/origin: {git.detached: [target: @ROOT@/work, rev: main, hard_reset: true]}",
    );
    site.write("origin/file", "theirs");
    let script =
        "cd origin; git init -qb main; git add .; git -c user.name=a -c user.email=a@b commit -qm a
        git clone -q . ../work; echo mine >../work/file";
    Reply::of(Command::new("sh").args(["-ec", script]).current_dir(site.path(""))).text();
    site.apply("t").is("c");
    assert_eq!(
        [site.read("work/file"), site.read("work/.git/HEAD")],
        ["theirs", "ref: refs/heads/main\n"]
    );
}

#[test]
fn a_false_dir_mode_gives_parents_the_usual_mode_and_a_null_one_follows_the_file() {
    let file = |name, dir_mode| {
        format!(
            "@ROOT@/out/{name}/f: {{file.managed: [mode: 600, makedirs: true, dir_mode: {dir_mode}]}}\n"
        )
    };
    let site = Site::of_states(
        &(file("usual", "false") + &file("private", "null") + "@ROOT@/out/plain: file.directory"),
    );
    site.apply("t").is("ccc");
    let mode = |name| std::fs::metadata(site.path(&format!("out/{name}"))).unwrap().mode() & 0o777;
    assert_eq!([mode("usual"), mode("private")], [mode("plain"), 0o700]);
}

#[test]
fn a_missing_grain_fails_a_file_that_is_not_to_be_replaced() {
    let site =
        Site::of_states("@ROOT@/out/f: {file.managed: [contents_grains: absent, replace: false]}");
    site.write("out/f", "mine");
    site.apply("t").is("f").says(&["no 'absent'"]);
}

#[test]
fn a_key_that_is_replaced_for_its_passphrase_says_so() {
    let key = |more| format!("@ROOT@/out/key: {{x509.private_key_managed: [algo: ec, {more}]}}");
    let site = Site::of_states(&key("passphrase: secret"));
    site.apply("t").is("c");
    site.write("states/t.sls", site.expand(&key("passphrase: secret, keysize: 0")));
    site.apply("t").is("s");
    site.write("states/t.sls", site.expand(&key("overwrite: true, stray: 1")));
    site.apply("t").fails_with(&["stray"]);
    site.write("states/t.sls", site.expand(&key("overwrite: true")));
    site.apply("t").is("c").says(&[r#""passphrase": true"#, r#""created""#]);
}
