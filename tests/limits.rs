//! Runaway input ends in an error that names the file and the limit.

use std::process::Command;

use serde_json::json;

use crate::support::{HOSTCTL, Reply, Site};

#[track_caller]
fn assert_stopped(text: &str, settings: &str, cause: &str) {
    let site = Site::with(&[("states/wild.sls", text)]);
    site.configure(settings);
    site.render("wild").fails_with(&["wild.sls", cause]);
}

#[test]
fn an_endless_loop() {
    let text = "{% for a in range(99999) %}{% for b in range(99999) %}{% endfor %}{% endfor %}";
    assert_stopped(text, "limits: {time_seconds: 0.3}", "limits.time_seconds");
}

#[test]
fn a_string_that_keeps_doubling() {
    assert_stopped(
        "{% set n = namespace(s='x') %}{% for _ in range(99) %}{% set n.s = n.s ~ n.s %}{% endfor %}",
        "",
        "limits.memory_mb",
    );
}

#[test]
fn one_huge_allocation() {
    for expression in [
        "'x' * 10**9",
        "'x' * 10**15",
        "[0] * 10**10",
        "'x'.ljust(10**12)",
        "'%9999999999d' % 1",
        "'x' | indent(10**11, true)",
    ] {
        assert_stopped(&format!("{{{{ {expression} }}}}"), "", "limits.memory_mb");
    }
}

#[test]
fn a_file_that_includes_imports_extends_or_renders_itself() {
    for tag in [
        "include 'wild.sls'",
        "import 'wild.sls' as again",
        "extends 'wild.sls'",
        "macro m() %}{{ m() }}{% endmacro %}{% do m()",
    ] {
        assert_stopped(&format!("{{% {tag} %}}"), "", "limits.depth");
    }
    assert_stopped("{{ salt['slsutil.renderer']('salt://wild.sls') }}", "", "limits.nesting");
}

#[test]
fn a_hundred_thousand_nested_brackets() {
    let brackets = "[".repeat(100_000) + &"]".repeat(100_000);
    for text in [
        format!("a: {brackets}"),
        format!("{{{{ {brackets} }}}}"),
        format!("#!json\n{brackets}"),
        format!("#!toml\na = {brackets}"),
    ] {
        assert_stopped(&text, "", if text.starts_with("#!toml") { "recurs" } else { "deep" });
    }
}

#[test]
fn an_alias_bomb() {
    let levels = (1..30)
        .map(|level| format!("a{level}: &a{level} [{}]\n", format!("*a{}, ", level - 1).repeat(9)));
    assert_stopped(
        &levels.fold("a0: &a0 [x]\n".to_owned(), |text, level| text + &level),
        "",
        "limits.values",
    );
}

#[test]
fn too_much_input_or_output() {
    assert_stopped(&"#".repeat(2 << 20), "limits: {file_mb: 1}", "limits.file_mb");
    assert_stopped("#{{ 'x' * 2000000 }}", "limits: {output_mb: 1}", "limits.output_mb");
}

#[test]
fn states_that_multiply_outside_the_sandbox() {
    let many = "{% for n in range(999) %}x{{ n }}: test.nop\n{% endfor %}";
    for state in [
        "a: {test.nop: [names: {{ range(999) | list }}, data: {{ range(999) | list }}]}",
        "{% for n in range(99) %}a{{ n }}: {test.nop: [require: [test: x*]]}\n{% endfor %}",
        "a: {test.nop: [require_in: {{ ['x1'] * 999 }}]}",
    ] {
        let site = Site::with(&[("states/wild.sls", &format!("{many}{state}"))]);
        site.configure("limits: {lowstate_values: 100000}");
        site.render("wild --stage low").fails_with(&["wild.sls:2", "limits.lowstate_values"]);
    }
}

#[test]
fn a_target_that_could_be_split_endlessly() {
    assert_stopped("{{ salt.match.grain('*:' * 20000) }}", "", "more than 4096 bytes");
}

#[test]
fn a_chain_of_includes_may_be_as_long_as_its_limit() {
    let site = Site::with(&[("states/s500.sls", "last: test.nop")]);
    (0..500).for_each(|link| {
        site.write(&format!("states/s{link}.sls"), format!("include: [s{}]", link + 1))
    });
    assert!(site.render("s0").json().get("last").is_some());
    site.configure("limits: {include_depth: 499}");
    site.render("s0").fails_with(&["limits.include_depth", "s499.sls:1"]);
}

#[test]
fn a_raised_limit_lets_the_work_through() {
    let site =
        Site::with(&[("pillar/a.sls", &format!("a: {}{}", "[".repeat(300), "]".repeat(300)))]);
    site.render("--root pillar a").fails_with(&["limits.depth"]);
    site.configure("limits: {depth: 400}");
    assert_eq!(site.render("--root pillar a").text().matches('[').count(), 300);
}

#[test]
fn hostctl_works_with_little_address_space_and_no_home() {
    let site = Site::with(&[("pillar/a.sls", "a: {{ 6 * 7 }}")]);
    let script =
        "ulimit -v 1000000 && exec \"$0\" render --root pillar a --grains grains.json --out json";
    let reply = Reply::of(
        Command::new("/bin/sh")
            .args(["-c", script, HOSTCTL])
            .env_clear()
            .current_dir(site.path("")),
    );
    assert_eq!(reply.json(), json!({"a": 42}));
}
