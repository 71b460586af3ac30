//! The parts of the manual that are written from the code's own tables.

use std::collections::{BTreeMap, BTreeSet};

use hostctl_analysis::check::Rule;
use hostctl_modules::{Body, Class, Function, StateFunction, table};
use hostctl_renderer_jinja::{Family, TAGS};

use super::ends_with_generated;

/// The names in order, each once and as code.
fn listed<'a>(names: impl IntoIterator<Item = &'a str>) -> String {
    let quoted = BTreeSet::from_iter(names).into_iter().map(|name| format!("`{name}`"));
    Vec::from_iter(quoted).join(", ")
}

/// An index of modules, and then a section for each, with the lines of its functions.
fn by_module(lines: BTreeMap<&str, String>) -> String {
    let mut sections = BTreeMap::<_, String>::new();
    for (name, line) in lines {
        *sections.entry(table::module_of(name)).or_default() += &line;
    }
    let links = Vec::from_iter(sections.keys().map(|module| format!("[{module}](#{module})")));
    let mut text = format!("\n{}\n", links.join(" ·\n"));
    for (module, lines) in sections {
        text += &format!("\n### {module}\n\n{lines}");
    }
    text
}

#[test]
fn the_compatibility_page_lists_what_is_registered() {
    let probes = table::functions().filter(|function| function.class == Class::Probe);
    let probe_filters: Vec<_> =
        probes.filter_map(|function| function.name.strip_prefix('|')).collect();
    let mut by_initial = BTreeMap::<_, Vec<_>>::new();
    for name in Family::Filter.names().filter(|name| !probe_filters.contains(name)) {
        by_initial.entry(&name[..1]).or_default().push(name);
    }
    let filters = by_initial.into_values().map(|names| format!("- {}", listed(names)));
    let sections = [
        ("Tags", listed(TAGS)),
        ("Filters", Vec::from_iter(filters).join("\n")),
        ("Filters that need `--allow probes`", listed(probe_filters)),
        ("Tests", listed(Family::Test.names())),
        ("Globals", listed(Family::Global.names())),
    ];
    let text = sections.map(|(heading, names)| format!("\n### {heading}\n\n{names}\n")).concat();
    ends_with_generated("docs/compatibility.md", &text);
}

fn state_line(state: &StateFunction) -> String {
    let mut arguments = (state.parameters)();
    arguments.retain(|argument| *argument != "name");
    let takes = if arguments.is_empty() { "`name`".into() } else { listed(arguments) };
    let mut line = format!("- **`{}`** takes {takes}.", state.name);
    let ignored = listed((state.ignored)());
    if !ignored.is_empty() {
        line += &format!(" It ignores {ignored}.");
    }
    if state.reacts_to_watch {
        line += " It has a `mod_watch`.";
    }
    line + "\n"
}

#[test]
fn the_page_of_state_functions_lists_each_with_its_arguments() {
    let lines = table::states().map(|state| (state.name, state_line(state)));
    ends_with_generated("docs/state-functions.md", &by_module(lines.collect()));
}

fn function_line(function: &Function) -> String {
    let (name, parameters) = (function.name, function.signature.text);
    let mut line = format!("- **`{name}`**`({parameters})`<br>{}", function.summary());
    if let Some(grant) = hostctl_compiler::grant_for(function.class) {
        line += &format!(" It needs `{}`.", grant.name());
    }
    let refused = listed(function.signature.unsupported.split_whitespace());
    if !refused.is_empty() {
        line += &format!(" It does not support {refused}.");
    }
    if matches!(function.body, Body::Daemon(_)) {
        line += " It is only for a minion's own machine.";
    }
    line + "\n"
}

#[test]
fn the_page_of_execution_functions_lists_each_with_its_parameters() {
    let functions = table::function_names().filter_map(table::function);
    let lines = functions.map(|function| (function.name, function_line(function)));
    ends_with_generated("docs/functions.md", &by_module(lines.collect()));
}

#[test]
fn the_page_of_checks_lists_each_rule() {
    let row =
        |Rule { name, severity, about }: &Rule| format!("| `{name}` | {severity:?} | {about} |\n");
    let rows: String = Rule::ALL.iter().map(row).collect();
    ends_with_generated(
        "docs/fleet.md",
        &format!("\n| Rule | Level | Meaning |\n|---|---|---|\n{rows}"),
    );
}
