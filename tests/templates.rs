//! Each template in `templates/*.jinja` must give what Salt gave, as recorded in the `.json` beside
//! it.

use std::collections::BTreeMap;
use std::fs;

use crate::support::{Reply, Site, files_in, repository};

/// What an error says of a panic, of a trap, and of an overflow of the stack. None is a way to fail.
const CRASHES: [&str; 3] =
    ["the plugin cannot process", "plugin crashed", "plugin ran out of stack"];

/// A template on each line. A backslash at the end continues it, and `#` starts a comment.
fn templates(listing: &str) -> Vec<String> {
    let joined = listing.replace("\\\n", "\0");
    joined
        .lines()
        .filter(|line| !line.is_empty() && !line.starts_with("# "))
        .map(|line| line.replace('\0', "\n"))
        .collect()
}

#[test]
fn every_template_gives_salts_text_or_fails_as_in_salt() {
    let fixtures = repository().join("tests/templates/site");
    let site =
        Site::with(&[("conf/minion", &fs::read_to_string(fixtures.join("minion")).unwrap())]);
    site.configure(&format!(
        "file_roots: {{base: [states, {0}/states]}}\npillar_roots: {{base: [{0}/pillar]}}",
        fixtures.display()
    ));
    fs::copy(fixtures.join("grains.json"), site.path("grains.json")).unwrap();
    let mut faults = Vec::new();
    for path in files_in("tests/templates", "jinja") {
        let answers: BTreeMap<String, Option<String>> =
            serde_json::from_slice(&fs::read(path.with_extension("json")).unwrap()).unwrap();
        for template in templates(&fs::read_to_string(&path).unwrap()) {
            let Reply { status, stdout, stderr } = site.template(&format!("{template}\n"), "");
            let want = answers
                .get(&template)
                .unwrap_or_else(|| panic!("nothing is recorded for {template}"));
            if (status, want.as_deref().unwrap_or("")) != (Some(want.is_none().into()), &stdout)
                || CRASHES.iter().any(|words| stderr.contains(words))
            {
                faults.push(format!("{template}\n  want {want:?}\n   got {stdout:?} {stderr}"));
            }
        }
    }
    assert!(faults.is_empty(), "{}", faults.join("\n"));
}
