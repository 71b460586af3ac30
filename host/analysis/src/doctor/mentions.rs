//! Finds names in a file's text, without rendering it. A name that a template computes is missed.

use std::sync::LazyLock;

use hostctl_data::regex::{Flags, Regex};

/// The kind of thing that a name in a file stands for.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub enum Mention {
    Function,
    Filter,
    State,
    Renderer,
}

/// The pattern for each kind of mention. Its groups, joined by dots, are the name.
const PATTERNS: [(Mention, &str); 5] = [
    (Mention::Function, r#"salt(?:__)?(?:\[|\.get\()\s*['"](\w+)\.(\w+)['"]"#),
    (Mention::Function, r"\{[{%].*?\bsalt\.(\w+)\.(\w+)\("),
    (Mention::Filter, r"\|\s*(\w+)\b[^{}]*[%}]\}"),
    (Mention::State, r"^(?:\s+|\S.*:\s+)([a-z]\w*)\.([a-z]\w*)\s*(?::\s*(?:\[.*)?)?(?:#.*)?$"),
    (Mention::Renderer, r#"^\s*- template:\s*['"]?([a-z]+)['"]?\s*$"#),
];

static COMPILED: LazyLock<[(Mention, Regex); PATTERNS.len()]> = LazyLock::new(|| {
    PATTERNS.map(|(kind, pattern)| {
        (kind, Regex::new(pattern, Flags::default()).expect("the pattern is valid"))
    })
});

/// Longer lines are data, on which the patterns could be slow.
const MAX_LINE: usize = 2000;

/// The names of the renderers in a pipeline such as `jinja|yaml` or `yaml_jinja`.
pub fn stages(pipeline: &str) -> impl Iterator<Item = &str> {
    let names = pipeline.split('|').filter_map(|stage| stage.split_whitespace().next());
    names.flat_map(|name| name.strip_suffix("_jinja").map_or(vec![name], |to| vec!["jinja", to]))
}

/// The text without its Jinja comments. Each line keeps its number.
fn without_comments(mut text: &str) -> String {
    let mut code = String::new();
    while let Some((before, rest)) = text.split_once("{#")
        && let Some((comment, after)) = rest.split_once("#}")
    {
        code.extend([before].into_iter().chain(comment.matches('\n')));
        text = after;
    }
    code + text
}

/// The mentions in a file's text, each with its name and its line.
pub fn find(text: &str, is_sls: bool) -> Vec<(Mention, String, u32)> {
    let text = without_comments(text.trim_start_matches('\u{feff}'));
    let first = text.lines().next().and_then(|line| line.strip_prefix("#!"));
    let pipeline = first.filter(|line| is_sls && !line.starts_with('/')).unwrap_or_default();
    let mut found: Vec<_> =
        stages(pipeline).map(|name| (Mention::Renderer, name.into(), 1)).collect();
    for (line, number) in text.lines().zip(1..).filter(|(line, _)| line.len() <= MAX_LINE) {
        for (kind, pattern) in &*COMPILED {
            let applies = is_sls || matches!(kind, Mention::Function | Mention::Filter);
            for groups in applies.then(|| pattern.search_all(line)).into_iter().flatten().flatten()
            {
                let words = groups.into_iter().skip(1).flatten().map(|span| &line[span]);
                found.push((*kind, words.collect::<Vec<_>>().join("."), number));
            }
        }
    }
    found
}
