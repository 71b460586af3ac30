//! The manual says what the code does.

mod commands;
mod references;

use std::collections::BTreeSet;
use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

use hostctl_analysis::check::Rule;
use hostctl_modules::{Body, Class, Function, StateFunction, table};
use hostctl_renderer_jinja::{Family, TAGS};

use crate::support::{HOSTCTL, Reply, files_in, repository};

const MARK: &str = "<!-- The rest of this page is generated; see development.md. -->\n";

fn names_tables() -> String {
    let probes = table::functions().filter(|function| function.class == Class::Probe);
    let probe_filters: Vec<_> =
        probes.filter_map(|function| function.name.strip_prefix('|')).collect();
    let rows: [(&str, Vec<&str>); 5] = [
        ("Tags", TAGS.into()),
        ("Filters", Family::Filter.names().filter(|name| !probe_filters.contains(name)).collect()),
        ("Tests", Family::Test.names().collect()),
        ("Globals", Family::Global.names().collect()),
        ("Filters that need `probes`", probe_filters.clone()),
    ];
    let row = |(kind, mut names): (&str, Vec<&str>)| {
        names.sort();
        names.dedup();
        format!("| {kind} | `{}` |\n", names.join("`, `"))
    };
    format!("\n| Kind | Names |\n|---|---|\n{}", rows.map(row).concat())
}

fn pages() -> Vec<PathBuf> {
    [files_in(".", "md"), files_in("docs", "md")].concat()
}

fn is_up_to_date(page: &Path, expected: &str) {
    if std::env::var_os("HOSTCTL_WRITE_DOCS").is_some()
        && fs::read_to_string(page).unwrap() != expected
    {
        fs::write(page, expected).unwrap();
    }
    assert!(
        fs::read_to_string(page).unwrap() == expected,
        "{} is stale; run this test with HOSTCTL_WRITE_DOCS=1",
        page.display()
    );
}

pub fn ends_with_generated(page: &str, generated: &str) {
    let path = repository().join(page);
    let text = fs::read_to_string(&path).unwrap();
    is_up_to_date(&path, &[text.split_once(MARK).unwrap().0, MARK, generated].concat());
}

#[test]
fn the_compatibility_page_lists_what_is_registered() {
    ends_with_generated("docs/compatibility.md", &names_tables());
}

#[test]
fn the_page_of_state_functions_lists_each_with_its_arguments() {
    let row = |state: &StateFunction| {
        let mut arguments = (state.parameters)();
        arguments.retain(|argument| *argument != "name");
        arguments.sort();
        let quoted: Vec<_> = arguments.iter().map(|argument| format!("`{argument}`")).collect();
        let reacts = if state.reacts_to_watch { "yes" } else { "" };
        format!("| `{}` | {} | {reacts} |\n", state.name, quoted.join(", "))
    };
    let rows: BTreeSet<_> = table::states().map(row).collect();
    ends_with_generated(
        "docs/state-functions.md",
        &format!(
            "\n| Function | Arguments beside `name` | Reacts to `watch` |\n|---|---|---|\n{}",
            String::from_iter(rows)
        ),
    );
}

#[test]
fn the_page_of_execution_functions_lists_each_with_its_parameters() {
    let row = |function: &Function| {
        let grant =
            hostctl_compiler::grant_for(function.class).map(|grant| format!("`{}`", grant.name()));
        let place = match function.body {
            Body::Guest => "sandbox",
            Body::Target(_) => "target",
            Body::Controller(_)
            | Body::Conductor(_)
            | Body::Runner(_)
            | Body::Daemon(_)
            | Body::Mine(_)
            | Body::Secret(_) => "controller",
        };
        let parameters = function.signature.text.replace('|', "\\|");
        format!("| `{}({parameters})` | {} | {place} |\n", function.name, grant.unwrap_or_default())
    };
    let rows: BTreeSet<_> = table::function_names().filter_map(table::function).map(row).collect();
    ends_with_generated(
        "docs/functions.md",
        &format!(
            "\n| Function | Grant | Runs in or on the |\n|---|---|---|\n{}",
            String::from_iter(rows)
        ),
    );
}

#[test]
fn every_limit_is_documented_with_its_default() {
    let page = fs::read_to_string(repository().join("docs/limits.md")).unwrap();
    for (name, default, _) in hostctl_config::limits::SETTINGS {
        assert!(page.contains(&format!("| `limits.{name}` | {default} |")), "{name}");
    }
}

#[test]
fn the_readmes_example_renders() {
    let readme = fs::read_to_string(repository().join("README.md")).unwrap();
    let arguments =
        readme.lines().find_map(|line| line.strip_prefix("cargo run --release -- ")).unwrap();
    let reply = Reply::of(
        Command::new(HOSTCTL).current_dir(repository()).args(arguments.split_whitespace()),
    );
    assert!(
        reply.text().contains("/etc/nginx/conf.d/shop.conf") && reply.stderr.is_empty(),
        "{reply:?}"
    );
}

/// `services/authors.rs` builds and runs these files.
#[test]
fn the_example_works_from_its_own_folder() {
    let mut doctor = Command::new(HOSTCTL);
    doctor.current_dir(repository().join("example")).args(["doctor", "-c", "."]);
    assert_eq!(Reply::of(&mut doctor).says(&["This site is clear"]).stderr, "");
}

#[test]
fn the_authors_guide_shows_the_example_as_it_is() {
    let read = |path: &str| fs::read_to_string(repository().join(path)).unwrap();
    let guide = read("docs/writing-plugins.md");
    for file in ["src/lib.rs", "tests/web1.yaml", "roles.conf"] {
        assert!(guide.contains(&read(&format!("example/roles/{file}"))), "{file}");
    }
}

#[test]
fn every_built_in_external_pillar_is_documented() {
    let page = fs::read_to_string(repository().join("docs/external-pillars.md")).unwrap();
    for (name, kind) in hostctl_sandbox::Sandbox::built_in() {
        assert!(
            kind == hostctl_store::Kind::Renderer || page.contains(&format!("`{name}`")),
            "{name}"
        );
    }
}

#[test]
fn the_page_of_checks_lists_each_rule() {
    let row =
        |Rule { name, severity, about }: &Rule| format!("| `{name}` | {severity:?} | {about} |\n");
    let rows: String = Rule::ALL.iter().map(row).collect();
    ends_with_generated(
        "docs/fleet.md",
        &format!("\n| Rule | Level | Means |\n|---|---|---|\n{rows}"),
    );
}
