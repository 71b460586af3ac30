//! Each template in `templates/*.jinja` must give what Salt gave, as recorded in the `.json` beside
//! it.

use std::collections::BTreeMap;
use std::fs;
use std::path::Path;

use serde_json::Value;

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

fn site() -> Site {
    let fixtures = repository().join("tests/templates/site");
    let site =
        Site::with(&[("conf/minion", &fs::read_to_string(fixtures.join("minion")).unwrap())]);
    site.configure(&format!(
        "file_roots: {{base: [states, {0}/states]}}\npillar_roots: {{base: [{0}/pillar]}}",
        fixtures.display()
    ));
    fs::copy(fixtures.join("grains.json"), site.path("grains.json")).unwrap();
    site
}

/// Salt's text for each template of a listing, or `None` if it failed.
fn answers(listing: &Path) -> BTreeMap<String, Option<String>> {
    serde_json::from_slice(&fs::read(listing.with_extension("json")).unwrap()).unwrap()
}

#[test]
fn every_template_gives_salts_text_or_fails_as_in_salt() {
    let (site, mut faults) = (site(), Vec::new());
    for path in files_in("tests/templates", "jinja") {
        let answers = answers(&path);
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

#[test]
fn every_template_gives_the_same_text_from_a_kept_parse() {
    // A long text is kept once two renders have parsed it, and each minion needs its own render.
    let (site, ending) = (site(), format!("{{#{}#}}{{{{ grains.own }}}}\n", " ".repeat(5000)));
    let listings = files_in("tests/templates", "jinja").into_iter();
    let valid = listings.flat_map(|path| answers(&path)).filter(|(_, text)| text.is_some());
    let write = |(index, (template, _))| {
        site.write(&format!("states/t{index}.sls"), format!("{template}\n{ending}"));
        format!("t{index}")
    };
    let names: Vec<_> = valid.enumerate().map(write).collect();
    let grains: Value = serde_json::from_str(&site.read("grains.json")).unwrap();
    let minion = |own: u8| {
        let mut grains = grains.clone();
        grains["own"] = own.into();
        grains.as_object_mut().unwrap().remove("id");
        (format!("web{own}"), grains)
    };
    site.write("fleet.json", Value::from_iter((1..6).map(minion)).to_string());
    let [kept, fresh] = ["--log-level debug", "--no-reuse"].map(|flag| {
        let flags = format!("--stage text -c conf --inventory fleet.json --out jsonl {flag}");
        Reply::of(&mut site.hostctl(&format!("render {} {flags}", names.join(","))))
    });
    assert_eq!((fresh.status, kept.status), (Some(0), Some(0)), "{}", fresh.stderr);
    assert_eq!(kept.stdout, fresh.stdout);
    assert!(kept.stderr.matches("using a kept parse of jinja").count() > names.len());
}
