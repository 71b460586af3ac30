//! Files in other encodings, large files, and odd arguments that must do no damage.

use std::fs;

use crate::support::Site;

#[test]
fn stray_bytes_survive_every_edit() {
    let site = Site::of_states(
        "a: {file.append: [name: @ROOT@/f, text: added]}
b: {file.replace: [name: @ROOT@/f, pattern: '^port 22', repl: port 80, backup: false]}
c: {file.line: [name: @ROOT@/f, mode: ensure, after: port, content: next]}
d: {file.keyvalue: [name: @ROOT@/f, key: key, value: new]}
e: {file.comment: [name: @ROOT@/f, regex: ^gone, backup: false]}",
    );
    site.write("f", b"# caf\xe9\nport 22\nkey=old\ngone \xff\n");
    site.apply("t").is("ccccc");
    site.apply("t").is("sssss");
    assert_eq!(
        fs::read(site.path("f")).unwrap(),
        b"# caf\xe9\nport 80\nnext\nkey=new\n#gone \xff\nadded\n"
    );
}

#[test]
fn contents_are_written_and_edited_in_their_encoding() {
    for (encoding, want) in [
        ("latin-1", &b"\xe9b\n"[..]),
        ("utf-8-sig", b"\xef\xbb\xbf\xc3\xa9b\n"),
        ("UTF16", b"\xff\xfe\xe9\0b\0\n\0"),
        ("utf_32_be", b"\0\0\0\xe9\0\0\0b\0\0\0\n"),
        ("cp1250", b"\xe9b\n"),
    ] {
        let site = Site::of_states(&format!(
            "@ROOT@/f: {{file.managed: [contents: éa, encoding: {encoding}], }}
edit: {{file.replace: [name: @ROOT@/f, pattern: '^(é)a', repl: '\\1b', encoding: {encoding}]}}"
        ));
        site.apply("t").is("cc");
        assert_eq!(fs::read(site.path("f")).unwrap(), want, "{encoding}");
    }
    let site = Site::of_states(
        "@ROOT@/f: {file.managed: [contents: é, encoding: ascii]}
@ROOT@/g: {file.managed: [contents: é, encoding: ascii, encoding_errors: xmlcharrefreplace]}",
    );
    site.apply("t").is("fc").says(&["its 'encoding' lacks"]);
    assert_eq!(site.read("g"), "&#233;\n");
}

#[test]
fn a_large_file_or_snippet_overflows_no_pattern() {
    let site = Site::of_states(
        "a: {file.replace: [name: @ROOT@/f, pattern: '^(?!#)Permit.*', repl: x]}
b: {file.append: [name: @ROOT@/f, source: 'salt://more', template: null]}",
    );
    let lines = |word: &str| {
        (0..50_000).map(|index| format!("0.0.0.0 {word}{index}.example.com\n")).collect::<String>()
    };
    site.write("f", lines("host"));
    site.write("states/more", lines("more"));
    site.apply("t").is("sc");
    site.apply("t").is("ss");
}

#[test]
fn a_cosmetic_change_hides_no_real_one_beside_it() {
    let site = Site::of_states(
        "@ROOT@/f: {file.managed: [contents: 'a # new', ignore_comment_characters: '#']}
@ROOT@/g: {file.managed: [contents: b, ignore_whitespace: true]}
quiet: {test.succeed_with_changes: [onchanges: [@ROOT@/f]]}
woken: {test.succeed_with_changes: [onchanges: [@ROOT@/f, @ROOT@/g]]}",
    );
    site.write("f", "a # old\n");
    site.write("g", "a\n");
    site.apply("t").is("ccsc");
}

#[test]
fn a_state_that_cannot_finish_removes_nothing() {
    for state in [
        "file.directory: [clean: true, user: no-such-user]",
        "file.recurse: [source: 'salt://d', clean: true, group: no-such-group]",
        "file.symlink: [target: elsewhere, atomic: true]",
    ] {
        let site = Site::of_states(&format!("@ROOT@/out: {{{state}}}"));
        site.write("states/d/new", "");
        site.write("out/precious", "");
        site.apply("t").is("f");
        assert!(site.snapshot("out").keys().eq(["precious"]), "{state}");
    }
}

#[test]
fn an_empty_value_is_refused_where_it_would_remove_or_skip() {
    for (state, cause) in [
        ("127.0.0.9: {host.only: [hostnames: null]}", "'hostnames' is missing"),
        ("@ROOT@/f: {file.symlink: [target: no]}", "not true or false"),
        ("a: {test.nop: [unless: '']}", "empty command"),
        ("a: {test.fail_with_changes: [check_cmd: '']}", "empty command"),
    ] {
        Site::of_states(state).apply("t --test").fails_with(&[cause]);
    }
}

#[test]
fn an_empty_value_blanks_no_file() {
    let site = Site::of_states(
        "a: {ini.options_present: [name: @ROOT@/f, sections: null, strict: true]}
b: {ini.sections_absent: [name: @ROOT@/f, sections: '']}
c: {file.serialize: [name: @ROOT@/f, dataset_pillar: nothing]}
d: {file.replace: [name: @ROOT@/f, pattern: ^, repl: x, encoding: utf-16]}
e: {cmd.run: [name: rm @ROOT@/f, creates: []]}",
    );
    site.write("pillar/top.sls", "base: {'*': [a]}");
    site.write("pillar/a.sls", "nothing: null");
    site.write("f", "top=1\n[main]\na=10\n");
    site.apply("t").is("ssffs");
    assert_eq!(site.read("f"), "top=1\n[main]\na=10\n");
}

#[test]
fn a_file_in_place_of_a_link_is_as_private_as_the_links_target() {
    let site =
        Site::of_states("@ROOT@/out/link: {file.managed: [contents: new, follow_symlinks: false]}");
    site.write("secret", "old");
    site.chmod("secret", 0o600);
    site.link("out/link", "../secret");
    site.apply("t").is("c");
    assert_eq!(site.snapshot("out")["link"], "file 0600 new\n");
}

#[test]
fn a_map_as_contents_is_written_as_salt_prints_it() {
    let site = Site::of_states("@ROOT@/out/f: {file.managed: [contents: {a: [1, {b: x}], c: {}}]}");
    site.apply("t").is("c");
    let text = "OrderedDict([('a', [1, OrderedDict([('b', 'x')])]), ('c', OrderedDict())])\n";
    assert_eq!(site.read("out/f"), text);
}
