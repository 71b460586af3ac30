//! The manual says what the code does.

mod commands;
mod generated;
mod references;

use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

use crate::support::{HOSTCTL, Reply, files_in, repository};

const MARK: &str = "<!-- The rest of this page is generated; see development.md. -->\n";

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
