//! One line of apt's `sources.list`.

use std::collections::BTreeSet;
use std::fmt;

/// A parsed `deb` or `deb-src` line, which may be commented out.
#[derive(Clone)]
pub struct SourceLine {
    pub is_enabled: bool,
    pub kind: String,
    pub options: Vec<String>,
    pub uri: String,
    pub suite: String,
    pub components: Vec<String>,
    pub comment: String,
}

impl SourceLine {
    pub fn parse(line: &str) -> Option<SourceLine> {
        let bare = line.trim().trim_start_matches(['#', ' ']);
        let (entry, comment) = bare.split_once('#').unwrap_or((bare, ""));
        let (kind, rest) = entry
            .split_once(char::is_whitespace)
            .filter(|(kind, _)| ["deb", "deb-src"].contains(kind))?;
        let (options, rest) = rest
            .trim_start()
            .strip_prefix('[')
            .map_or(Some(("", rest)), |rest| rest.split_once(']'))?;
        let mut words = rest.split_whitespace().map(String::from);
        Some(SourceLine {
            is_enabled: !line.trim_start().starts_with('#'),
            kind: kind.into(),
            options: options.split_whitespace().map(String::from).collect(),
            uri: words.next()?,
            suite: words.next()?,
            components: words.collect(),
            comment: comment.trim().into(),
        })
    }

    pub fn option(&self, name: &str) -> Option<&str> {
        self.options.iter().find_map(|option| option.strip_prefix(name)?.strip_prefix('='))
    }

    pub fn is_same_repository(&self, other: &SourceLine) -> bool {
        let place = |line: &'_ SourceLine| {
            (line.kind.clone(), line.uri.trim_end_matches('/').to_owned(), line.suite.clone())
        };
        let overlaps = self.components.is_empty()
            || self.components.iter().any(|name| other.components.contains(name));
        place(self) == place(other) && overlaps
    }

    /// Whether this line says what `wanted` does. Order and spacing do not count, nor does a
    /// comment unless `wanted` has one.
    pub fn satisfies(&self, wanted: &SourceLine) -> bool {
        let same = |left: &[String], right: &[String]| {
            BTreeSet::from_iter(left) == BTreeSet::from_iter(right)
        };
        self.is_same_repository(wanted)
            && self.is_enabled == wanted.is_enabled
            && same(&self.options, &wanted.options)
            && same(&self.components, &wanted.components)
            && (wanted.comment.is_empty() || self.comment == wanted.comment)
    }

    /// Whether a file in the deb822 format has this repository.
    pub fn is_in_stanzas(&self, text: &str) -> bool {
        text.split("\n\n").any(|stanza| {
            let has = |field: &str, word: &str| {
                let mut fields = stanza.lines().filter_map(|line| line.split_once(':'));
                let words = fields
                    .find(|(name, _)| name.eq_ignore_ascii_case(field))
                    .map_or("", |(_, words)| words);
                words
                    .split_whitespace()
                    .any(|other| other.trim_end_matches('/') == word.trim_end_matches('/'))
            };
            has("Types", &self.kind)
                && has("URIs", &self.uri)
                && has("Suites", &self.suite)
                && !has("Enabled", "no")
                && self.components.iter().all(|component| has("Components", component))
        })
    }
}

impl fmt::Display for SourceLine {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        let mut words =
            vec![if self.is_enabled { self.kind.clone() } else { format!("# {}", self.kind) }];
        words.extend((!self.options.is_empty()).then(|| format!("[{}]", self.options.join(" "))));
        words.extend([&self.uri, &self.suite].into_iter().chain(&self.components).cloned());
        words.extend((!self.comment.is_empty()).then(|| format!("#{}", self.comment)));
        writeln!(out, "{}", words.join(" "))
    }
}
