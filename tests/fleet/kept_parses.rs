//! A file that many renders load is parsed once, and no render can tell.

use serde_json::{Value, json};

use crate::support::{Reply, Site};

/// Renders `a.sls` for eight minions, with and without reuse. PAD makes a file worth keeping. Gives the
/// reply, and how often a kept parse was used.
fn render(files: &[(&str, &str)]) -> (Reply, usize) {
    let site = Site::with(&[]);
    for (name, text) in files {
        site.write(&format!("states/{name}"), text.replace("PAD", &"x".repeat(5000)));
    }
    let minions = (0..8).map(|number| (format!("m{number}"), json!({"number": number})));
    site.write("fleet.json", Value::from_iter(minions).to_string());
    let [kept, fresh] = ["--log-level debug", "--no-reuse"]
        .map(|flag| site.for_fleet(&format!("render a --stage text {flag} --out jsonl")));
    assert_eq!((&kept.stdout, kept.status), (&fresh.stdout, fresh.status));
    (fresh, kept.stderr.matches("using a kept parse").count())
}

fn text_of_last(reply: &Reply) -> String {
    let last: Value = serde_json::from_str(reply.stdout.lines().last().unwrap()).unwrap();
    last["result"]["a"].as_str().unwrap_or_else(|| panic!("{last}")).trim().into()
}

const INCLUDE: (&str, &str) = ("a.sls", "{{ grains.number }} {% include 'b' %}");

#[test]
fn each_render_gets_its_own_copy_of_a_kept_import() {
    let template = "{% import_yaml 'b' as b %}{% do b.list.append(grains.number) %}{{ b.list }}";
    let (reply, uses) = render(&[("a.sls", template), ("b", "list: [one - two]\n# PAD")]);
    assert_eq!(text_of_last(&reply), "['one - two', 7]");
    assert!(uses > 8, "{uses}");
}

#[test]
fn a_file_is_kept_apart_for_each_set_of_options() {
    let [plain, trimmed] = ["", "#jinja2: {\"trim_blocks\": true}\n"]
        .map(|header| format!("{header}{{{{ grains.number }}}}{{% include 'b' %}}"));
    let both = "{{ [salt.slsutil.renderer('plain', default_renderer='jinja'), \
        salt.slsutil.renderer('trimmed', default_renderer='jinja')] }}";
    let (reply, uses) = render(&[
        ("a.sls", both),
        ("plain", &plain),
        ("trimmed", &trimmed),
        ("b", "{% if true %}\nyes{% endif %}{# PAD #}"),
    ]);
    assert_eq!(text_of_last(&reply), r"['7\nyes\n', '7yes\n']");
    assert!(uses > 4, "{uses}");
}

#[test]
fn an_error_in_a_kept_template_names_its_file_and_line() {
    let (reply, uses) = render(&[INCLUDE, ("b", "{# PAD #}\n{{ 1 // (7 - grains.number) }}")]);
    assert!(uses > 0 && reply.stdout.lines().last().unwrap().contains("states/b:2"), "{uses}");
}

#[test]
fn a_file_that_cannot_be_kept_is_parsed_each_time() {
    let deep = format!("{{{{ 0{} }}}}{{# PAD #}}", " + 1".repeat(150));
    for (file, text) in [("\u{feff}b{# PAD #}", "7 b"), (&deep, "7 150")] {
        let (reply, uses) = render(&[INCLUDE, ("b", file)]);
        assert_eq!((&*text_of_last(&reply), uses), (text, 0));
    }
    let (reply, uses) = render(&[INCLUDE, ("b", "{# PAD #}\n{% if %}")]);
    assert_eq!((reply.stdout.matches("states/b:2").count(), uses), (8, 0));
}
