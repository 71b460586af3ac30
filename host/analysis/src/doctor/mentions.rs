//! Finds names in a file's text, without rendering it. A name that a template computes is missed.

use std::sync::LazyLock;

use hostctl_data::regex::{Flags, Regex};

/// The kind of thing that a name in a file stands for.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub enum Mention {
    /// A function that a state or a module calls.
    Call,
    TemplateCall,
    Filter,
    State,
    Renderer,
    Runner,
}

impl Mention {
    pub fn noun(self) -> &'static str {
        match self {
            Mention::Call | Mention::TemplateCall => "function",
            Mention::Filter => "filter",
            Mention::State => "state",
            Mention::Renderer => "renderer",
            Mention::Runner => "runner",
        }
    }
}

/// One name in a file.
pub struct Found {
    pub kind: Mention,
    pub name: String,
    /// The keywords of its call.
    pub keywords: Vec<String>,
    pub line: u32,
}

/// The pattern for each kind of mention. Its groups, joined by dots, are the name.
const PATTERNS: [(Mention, &str); 7] = [
    (Mention::TemplateCall, r#"salt(?:__)?(?:\[|\.get\()\s*['"](\w+)\.(\w+)['"]\s*\]?"#),
    (Mention::TemplateCall, r"(?<![\w./-])salt\.(?!utils\.|exceptions\.)(\w+)\.(\w+)(?=\()"),
    (Mention::Filter, r"\|\s*(\w+)\b(?=[^{}]*[%}]\})"),
    (Mention::State, r#"__states__\[\s*['"](\w+)\.(\w+)['"]"#),
    (Mention::Renderer, r#"^\s*- template:\s*['"]?([a-z]+)['"]?\s*$"#),
    (Mention::Runner, r#"saltutil\.runner['"\]\s]*\(\s*(?:name=)?['"](\w+)\.(\w+)['"]"#),
    (Mention::Runner, r#"__runners?__\[\s*['"](\w+)\.(\w+)['"]"#),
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

fn pipeline(text: &str) -> &str {
    text.lines()
        .next()
        .and_then(|line| line.strip_prefix("#!"))
        .filter(|line| !line.starts_with('/'))
        .unwrap_or_default()
}

/// Whether an SLS ends as YAML, as it does unless its first line says otherwise.
pub fn is_yaml(text: &str) -> bool {
    pipeline(text).is_empty()
        || stages(pipeline(text)).any(|name| name.starts_with("yaml") || name == "stateconf")
}

/// The keywords of the call whose opening parenthesis starts the text.
fn keywords(text: &str) -> Vec<String> {
    let (mut found, mut depth, mut quote, mut start) = (Vec::new(), 0, None, 0);
    for (at, next) in text.char_indices().take(MAX_LINE).take_while(|_| text.starts_with('(')) {
        match (quote, next) {
            (Some(open), _) => {
                quote = Some(open).filter(|open| *open != next || text[..at].ends_with('\\'))
            }
            (_, '"' | '\'') => quote = Some(next),
            (_, '(' | '[' | '{') => (depth, start) = (depth + 1, at + 1),
            (_, ')' | ']' | '}') if depth == 1 => break,
            (_, ')' | ']' | '}') => depth -= 1,
            (_, ',') => start = at + 1,
            (_, '=') if depth == 1 && !text[at + 1..].starts_with('=') => {
                let word = text[start..at].trim();
                found.extend(
                    word.chars()
                        .all(|next| next.is_alphanumeric() || next == '_')
                        .then(|| word.into()),
                );
            }
            _ => {}
        }
    }
    found
}

/// The mentions in a file's text.
pub fn find(text: &str, is_sls: bool) -> Vec<Found> {
    let text = without_comments(text);
    let first = |name: &str| Found {
        kind: Mention::Renderer,
        name: name.into(),
        keywords: vec![],
        line: 1,
    };
    let mut found: Vec<_> = stages(if is_sls { pipeline(&text) } else { "" }).map(first).collect();
    let (has_jinja, mut rest) = (text.contains("{%") || text.contains("{{"), &*text);
    for (whole, line) in text.split_inclusive('\n').zip(1..) {
        let applies = |index: usize, kind: Mention| match kind {
            _ if whole.len() > MAX_LINE => false,
            Mention::Renderer => is_sls,
            // Without its brackets, `salt.` may be Python's package.
            _ => index != 1 || has_jinja,
        };
        for (_, (kind, pattern)) in
            COMPILED.iter().enumerate().filter(|(index, (kind, _))| applies(*index, *kind))
        {
            for groups in pattern.search_all(whole.trim_end()).into_iter().flatten() {
                let is_call = *kind == Mention::TemplateCall;
                let keywords = if is_call {
                    keywords(&rest[hostctl_data::regex::whole(&groups).end..])
                } else {
                    vec![]
                };
                let name =
                    Vec::from_iter(groups.into_iter().skip(1).flatten().map(|span| &whole[span]))
                        .join(".");
                found.push(Found { kind: *kind, name, keywords, line });
            }
        }
        rest = &rest[whole.len()..];
    }
    found
}
