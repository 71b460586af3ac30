//! What a person is told when a tree is wrong.

use crate::support::{Site, TOP_OF_A};

#[test]
fn an_error_shows_each_import_and_include_that_led_to_it() {
    let site = Site::with(&[
        ("states/top.sls", TOP_OF_A),
        ("states/a.sls", "x: test.nop\ninclude:\n  - b\n"),
        ("states/b.sls", "\n{% from 'map.jinja' import port %}\n"),
        (
            "states/map.jinja",
            "{% set app = {'port': 80} %}\n{% set port = app.prot %}\n{{ port + 1 }}\n",
        ),
    ]);
    let expected = "\
error: cannot render SLS 'b': 'dict object' has no attribute 'prot'
    at states/map.jinja:3
       3 | {{ port + 1 }}
  from states/b.sls:2
       2 | {% from 'map.jinja' import port %}
  from states/a.sls:2
       2 | include:
  from states/top.sls:1
       1 | base:
  help: did you mean 'port'?
";
    assert_eq!(site.render("").fails_with(&[]).stderr, expected);
}

#[test]
fn a_misspelt_name_gets_the_nearest_real_one() {
    let site = Site::with(&[
        ("states/nginx/init.sls", "web: test.nop"),
        ("states/macros.jinja", "{% macro vhost() %}{% endmacro %}"),
    ]);
    for (text, nearest) in [
        ("{{ gains.os }}", "'grains'"),
        ("{{ grains.os_famly }}", "'os_family'"),
        ("{{ 1 | tojsn }}", "'tojson'"),
        ("{{ 1 is defind }}", "'defined'"),
        ("{% inclde 'x' %}", "'include'"),
        ("{{ salt['pillar.gte']('a') }}", "'pillar.get'"),
        ("{% include 'macro.jinja' %}", "'macros.jinja'"),
        ("{% from 'macros.jinja' import vhots %}{{ vhots() }}", "'vhost'"),
        ("include: [ngnix]", "'nginx'"),
        ("#!jinja|yml\na: b", "'yaml'"),
        ("include: [nginx]\nx: {test.nop: [require: [test: webb]]}", "'web'"),
    ] {
        site.write("states/a.sls", text);
        site.render("a --stage low")
            .fails_with(&["states/a.sls", &format!("did you mean {nearest}?")]);
    }
}

#[test]
fn a_yaml_error_in_generated_text_names_the_line_that_wrote_it() {
    let site = Site::with(&[
        (
            "states/a.sls",
            "{% for n in range(50) %}\ns{{ n }}: test.nop\n{% endfor %}\n{% include 'part.sls' %}\n",
        ),
        ("states/part.sls", "ok: test.nop\nbad: a: b\n"),
        ("states/b.sls", "{% import_yaml 'part.sls' as data %}"),
    ]);
    site.render("a").fails_with(&["invalid YAML", "states/part.sls:2"]);
    site.render("b").fails_with(&["invalid YAML", "states/part.sls:2", "states/b.sls:1"]);
}

#[test]
fn no_error_shows_a_pillar_value() {
    let site = Site::with(&[("pillar/top.sls", TOP_OF_A), ("states/s.sls", "")]);
    for broken in [
        "password: hunter-7731: x",
        "password: !hunter-7731",
        "password: *hunter-7731",
        "password: 'hunter-7731",
        "password: !!int hunter-7731",
        "password: hunter-7731 {{ nosuch }}",
        "{% set password = 'hunter-7731' | nosuch %}",
        "#!json\n{\"password\": hunter-7731}",
        "#!toml\npassword = hunter-7731",
    ] {
        site.write("pillar/a.sls", broken);
        site.render("s").fails_with(&["pillar/a.sls:"]).never_shows("hunter-7731");
    }
    site.write("pillar/a.sls", "password: 'hunter-7731: x: y'");
    for user in [
        "a: {{ pillar.password }}",
        "{{ pillar.password + 1 }}",
        "{{ pillar.password | load_json }}",
        "{{ '%d' % pillar.password }}",
    ] {
        site.write("states/s.sls", user);
        site.render("s").fails_with(&["states/s.sls:1"]).never_shows("hunter-7731");
    }
}

#[test]
fn what_is_not_supported_fails_by_name() {
    let site = Site::with(&[]);
    for (text, name) in [
        ("#!mako\na: 1", "'mako'"),
        ("{{ salt['cloud.destroy']('x') }}", "'cloud.destroy'"),
        ("{{ 'cloud.create' in salt }}", "'cloud.create'"),
    ] {
        site.write("states/a.sls", text);
        site.render("a").fails_with(&["states/a.sls", name]);
    }
}

#[test]
fn a_cycle_is_shown_as_a_path_with_places() {
    let site = Site::with(&[(
        "states/a.sls",
        "one: {test.nop: [require: [two]]}\ntwo: {test.nop: [require: [one]]}\n",
    )]);
    site.render("a --stage low").fails_with(&[
        "test: one -> test: two -> test: one",
        "a.sls:1",
        "a.sls:2",
    ]);
}

#[test]
fn a_missing_pillar_top_file_or_root_earns_a_warning() {
    for (files, warning) in [
        (&[("pillar/a.sls", "a: 1")][..], "there is no top.sls in the pillar root"),
        (&[], "which pillar_roots names"),
    ] {
        let site = Site::with(files);
        let reply = site.pillar("pillar_roots: {base: [@ROOT@/pillar]}");
        assert!(reply.text() == "{}" && reply.stderr.contains(warning), "{reply:?}");
    }
}

#[test]
fn a_tab_in_yaml_is_called_a_tab() {
    for (text, line) in [
        ("a:\n\ttest.nop: []", 2),
        ("a:\n  test.nop:\n    - x: 1\n\t- y: 2", 4),
        ("a:\n  -\tx: 1", 2),
    ] {
        let site = Site::with(&[("states/a.sls", text)]);
        site.render("a").fails_with(&["does not allow a tab here", &format!("a.sls:{line}")]);
    }
}
