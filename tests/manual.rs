//! The manual says what the code does.

use std::fs;
use std::process::Command;

use hostctl_config::Grant;
use hostctl_renderer_jinja::{Family, TAGS};

use crate::support::{HOSTCTL, Reply, repository};

const MARK: &str = "<!-- The rest of this page is generated; see development.md. -->\n";

fn names_tables() -> String {
    let from_host = |wanted: Option<Grant>| {
        hostctl_compiler::host_functions()
            .filter(move |(_, grant)| *grant == wanted)
            .map(|(name, _)| name)
    };
    let functions = |grant| from_host(grant).filter(|name| !name.starts_with('|'));
    let probe_filters: Vec<_> =
        from_host(Some(Grant::Probes)).filter_map(|name| name.strip_prefix('|')).collect();
    let rows: [(&str, Vec<&str>); 8] = [
        ("Tags", TAGS.into()),
        ("Filters", Family::Filter.names().filter(|name| !probe_filters.contains(name)).collect()),
        ("Tests", Family::Test.names().collect()),
        ("Globals", Family::Global.names().collect()),
        ("Pure functions", Family::SaltFunction.names().chain(functions(None)).collect()),
        ("Filters that need `probes`", probe_filters.clone()),
        ("Functions that need `probes`", functions(Some(Grant::Probes)).collect()),
        ("Functions that need `commands`", functions(Some(Grant::Commands)).collect()),
    ];
    let row = |(kind, mut names): (&str, Vec<&str>)| {
        names.sort();
        names.dedup();
        format!("| {kind} | `{}` |\n", names.join("`, `"))
    };
    format!("\n| Kind | Names |\n|---|---|\n{}", rows.map(row).concat())
}

#[test]
fn the_compatibility_page_lists_what_is_registered() {
    let path = repository().join("docs/compatibility.md");
    let page = fs::read_to_string(&path).unwrap();
    let expected = [page.split_once(MARK).unwrap().0, MARK, &names_tables()].concat();
    if std::env::var_os("UPDATE_DOCS").is_some() {
        fs::write(&path, &expected).unwrap();
    }
    assert!(
        fs::read_to_string(&path).unwrap() == expected,
        "the page is stale; run this test with UPDATE_DOCS=1"
    );
}

#[test]
fn every_limit_is_documented_with_its_default() {
    let page = fs::read_to_string(repository().join("docs/configuration.md")).unwrap();
    for (name, default, _) in hostctl_config::limits::SETTINGS {
        assert!(page.contains(&format!("| `{name}` | {default} |")), "{name}");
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
