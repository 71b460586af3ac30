//! The one table of functions, and the one dispatcher.

pub mod callers;
mod sdb;

use std::collections::BTreeSet;

use callers::{FILES, prepared, samples};
use hostctl_modules::{Body, table};
use hostctl_renderer_jinja::Family;
use serde_json::{Value, json};

use crate::support::{Reply, Site, TOP_OF_A};

fn is_truthy(value: &Value) -> bool {
    ![json!(null), json!(false), json!(0), json!(""), json!([]), json!({})].contains(value)
}

#[test]
fn every_function_answers_a_template_the_operator_and_a_state_alike() {
    let site = prepared(Site::with(&FILES));
    let (samples, mut faults) = (samples(&site), Vec::new());
    let sampled: BTreeSet<_> = samples.iter().map(|sample| &*sample.function).collect();
    assert_eq!(sampled, table::function_names().collect(), "calls.txt must call every function");
    for sample in &samples {
        let usual = sample.by_template(&site);
        faults.extend(sample.fault_of("a template", &usual, &usual));
        faults.extend(sample.fault_of("call", &sample.by_call(&site), &usual));
        faults.extend(sample.fault_of("module.run", &sample.by_module_run(&site), &usual));
        // A command that fails makes a condition false, whatever it gives.
        let has_failed = |value: &Value| {
            sample.function == "cmd.retcode"
                || value.as_str().is_some_and(|text| text.contains("timeout"))
        };
        let has_only_pid = sample.function == "cmd.run_bg";
        match (sample.by_condition(&site), &usual) {
            (Ok(holds), Ok(value))
                if holds == ((is_truthy(value) || has_only_pid) && !has_failed(value)) => {}
            (Ok(holds), _) => {
                faults.push(format!("{} as a condition gave {holds}", sample.function))
            }
            (Err(printed), _) => {
                faults.extend(sample.fault_of("a condition", &Err(printed), &usual))
            }
        }
    }
    assert!(faults.is_empty(), "{}", faults.join("\n"));
}

#[test]
fn the_table_lists_the_jinja_plugins_functions_with_their_parameters() {
    let in_guest: Vec<_> =
        table::functions().filter(|function| matches!(function.body, Body::Guest)).collect();
    let implemented: BTreeSet<_> = Family::SaltFunction.names().collect();
    assert!(implemented.iter().all(|name| table::function(name).is_some()));
    let site = Site::with(&[]);
    for function in in_guest {
        assert!(implemented.contains(function.name), "{}", function.name);
        let parameters = function.signature.parameters();
        let required = parameters.iter().filter(|parameter| parameter.default.is_none()).count();
        for (count, fits) in [
            (parameters.len(), true),
            (required, true),
            (required.saturating_sub(1), required == 0),
        ] {
            let named: Vec<_> =
                parameters[..count].iter().map(|each| format!("'{}': none", each.name)).collect();
            let call = format!("{{{{ salt['{}'](**{{{}}}) }}}}", function.name, named.join(", "));
            let Reply { stderr, .. } = site.template(&call, "");
            let is_misfit =
                stderr.contains("has no argument named") || stderr.contains("needs the argument");
            assert_eq!(is_misfit, !fits, "{call}: {stderr}");
        }
    }
}

#[test]
fn a_grain_that_a_template_sets_is_seen_by_it_and_by_all_that_follows() {
    let site = Site::with(&[
        (
            "states/a.sls",
            "{% set old = grains.os %}{% do salt.grains.setval('os', 'Other') %}
a: {test.nop: [name: '{{ old }} {{ grains.os }} {{ salt.match.grain('os:Other') }}']}",
        ),
        (
            "states/b.sls",
            "b: {test.nop: [name: '{{ grains.os }}', onlyif: [{fun: grains.equals, args: [os, Other]}]]}",
        ),
    ]);
    let reply = Reply::of(
        &mut site.hostctl("apply a,b -c conf --grains grains.json --allow commands --out json"),
    );
    reply.is("ss").says(&["Debian Other True", "_|-Other_|-"]).never_shows("Not run");
    assert_eq!(site.read("conf/grains"), "os: Other\n");
}

#[test]
fn a_run_inside_a_run_shares_its_lock_and_reports_its_failure() {
    let site = Site::with(&[
        ("states/inner.sls", "i: test.fail_without_changes"),
        ("states/outer.sls", "o: {module.run: [state.sls: [inner]]}"),
        ("states/endless.sls", "e: {module.run: [state.sls: [endless]]}"),
        ("pillar/top.sls", TOP_OF_A),
        (
            "pillar/a.sls",
            "a: {% if grains.id == 'nosy' %}{{ salt.state.show_sls('inner') }}{% endif %}",
        ),
    ]);
    let apply = |arguments: &str| {
        Reply::of(
            &mut site
                .hostctl(&format!("apply {arguments} -c conf --grains grains.json --out json")),
        )
    };
    apply("outer").is("f").says(&["Failure!"]).never_shows("another run");
    apply("endless").is("f").says(&["limits.nesting"]);
    apply("inner --id nosy --allow commands").fails_with(&["only the states of one machine"]);
}

#[test]
fn python_plugins_of_contract_1_1_0_still_reach_functions() {
    let site = Site::with(&[("states/_modules/team.py", ""), ("states/_modules/__init__.py", "")]);
    for (call, answer) in [
        ("{'name': 'team.list', 'locate': true}", json!({"result": [[null, "_modules/team.py"]]})),
        ("{'name': 'pillar.get'}", json!({"result": true})),
        ("{'name': 'team.list'}", json!({"result": false})),
        (
            "{'name': 'defaults.merge', 'arguments': [{}, {'a': 1}], 'keywords': {} }",
            json!({"result": {"a": 1}, "arguments": [{"a": 1}, {"a": 1}]}),
        ),
        (
            "{'name': 'match.glob', 'arguments': ['web*'], 'keywords': {} }",
            json!({"result": true, "arguments": ["web*"]}),
        ),
    ] {
        let render = format!(
            "salt.slsutil.renderer(string='x', default_renderer='jinja --call', __call__={call})"
        );
        assert_eq!(site.template(&format!("{{{{ {render}|json }}}}"), "").json(), answer);
    }
}
