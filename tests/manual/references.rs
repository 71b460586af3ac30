//! What the manual points at exists.

use std::fs;

use super::pages;
use crate::support::repository;

fn anchor(heading: &str) -> String {
    let kept = heading.trim_start_matches(['#', ' ']).to_lowercase().replace(' ', "-");
    kept.replace(|each: char| !each.is_alphanumeric() && !"-_".contains(each), "")
}

#[test]
fn each_link_leads_to_a_file_and_a_heading() {
    for page in pages() {
        let text = fs::read_to_string(&page).unwrap();
        let links = text.split("](").skip(1).filter_map(|rest| rest.split(')').next());
        for link in links.filter(|link| !link.contains([':', '\'']) && !link.is_empty()) {
            let (file, wanted) = link.split_once('#').unwrap_or((link, ""));
            let file = if file.is_empty() { page.clone() } else { page.with_file_name(file) };
            let target = fs::read_to_string(file).unwrap_or_else(|_| panic!("{page:?}: {link}"));
            let mut headings = target.lines().filter(|line| line.starts_with('#')).map(anchor);
            assert!(wanted.is_empty() || headings.any(|each| each == wanted), "{page:?}: {link}");
        }
    }
}

#[test]
fn each_promise_of_security_names_tests_that_exist() {
    let read = |path: &str| fs::read_to_string(repository().join(path)).unwrap();
    let page = read("SECURITY.md");
    let named: Vec<_> = page.split('`').filter_map(|code| code.rsplit_once("::")).collect();
    assert!(!named.is_empty());
    for (module, test) in named {
        let source = read(&format!("tests/{}.rs", module.replace("::", "/")));
        assert!(source.contains(&format!("fn {test}()")), "{module}::{test}");
    }
}
