//! A file of apt's sources, in the one-line format or in deb822. Both are edited as lines, and what
//! is not edited is written back as it was.

use std::path::PathBuf;

use super::source_line::SourceLine;
use crate::salt::file::edit::terminated;

/// The fields of deb822 whose options have another name, and commas between their words.
const LISTS: [(&str, &str); 5] = [
    ("Architectures", "arch"),
    ("Architectures-Add", "arch+"),
    ("Architectures-Remove", "arch-"),
    ("Languages", "lang"),
    ("Targets", "target"),
];

/// One line of a `.list` file, or one stanza of a `.sources` file.
pub struct Entry {
    text: String,
    read: Vec<SourceLine>,
    /// A stanza has one for each of its types, URIs and suites.
    pub lines: Vec<SourceLine>,
}

pub struct SourceFile {
    pub path: PathBuf,
    pub is_deb822: bool,
    pub entries: Vec<Entry>,
}

impl SourceFile {
    pub fn parse(path: PathBuf, text: &str) -> SourceFile {
        let is_deb822 = path.extension().is_some_and(|found| found == "sources");
        let mut pieces: Vec<String> = Vec::new();
        for line in text.split_inclusive('\n') {
            let is_open = |piece: &&mut String| {
                is_deb822 && !piece.ends_with("\n\n") && !piece.ends_with("\n\r\n")
            };
            match pieces.last_mut().filter(is_open) {
                Some(piece) => *piece += line,
                None => pieces.push(line.into()),
            }
        }
        let entry = |text: String| {
            let read = if is_deb822 {
                lines_of_stanza(&text)
            } else {
                Vec::from_iter(SourceLine::parse(&text))
            };
            Entry { text, lines: read.clone(), read }
        };
        SourceFile { path, is_deb822, entries: pieces.into_iter().map(entry).collect() }
    }

    pub fn lines(&mut self) -> impl Iterator<Item = &mut SourceLine> {
        self.entries.iter_mut().flat_map(|entry| &mut entry.lines)
    }

    pub fn add(&mut self, line: SourceLine) {
        self.entries.push(Entry { text: String::new(), read: vec![], lines: vec![line] });
    }

    /// The new text, if any line has changed.
    pub fn edited_text(&self) -> Option<String> {
        let mut text = String::new();
        for entry in &self.entries {
            if entry.lines == entry.read {
                text += &entry.text;
                continue;
            }
            text = terminated(&text);
            if !self.is_deb822 {
                text.extend(entry.lines.iter().map(SourceLine::to_string));
                continue;
            }
            text += if text.is_empty() || text.ends_with("\n\n") { "" } else { "\n" };
            text.extend(
                entry
                    .text
                    .lines()
                    .filter(|line| line.starts_with('#'))
                    .flat_map(|line| [line, "\n"]),
            );
            text += &entry.lines.iter().map(stanza_of).collect::<Vec<_>>().join("\n");
            text += if entry.text.ends_with("\n\n") || entry.text.ends_with("\n\r\n") {
                "\n"
            } else {
                ""
            };
        }
        self.entries.iter().any(|entry| entry.lines != entry.read).then_some(text)
    }
}

fn lines_of_stanza(stanza: &str) -> Vec<SourceLine> {
    let mut fields: Vec<(String, String)> = Vec::new();
    for line in stanza.lines().filter(|line| !line.starts_with('#')) {
        match (fields.last_mut(), line.split_once(':')) {
            (Some((_, value)), _) if line.starts_with([' ', '\t']) => value.extend(["\n", line]),
            (_, Some((name, value))) => {
                fields.push((name.trim().to_lowercase(), value.trim().into()))
            }
            _ => {}
        }
    }
    let mut words = |wanted: &str| -> Vec<String> {
        let found = fields.extract_if(.., |(name, _)| name == wanted);
        found
            .flat_map(|(_, value)| value.split_whitespace().map(String::from).collect::<Vec<_>>())
            .collect()
    };
    let [kinds, uris, suites, components, enabled] =
        ["types", "uris", "suites", "components", "enabled"].map(&mut words);
    let option = |(name, value): &(String, String)| match LISTS
        .iter()
        .find(|(field, _)| field.eq_ignore_ascii_case(name))
    {
        Some((_, name)) => {
            format!("{name}={}", value.split_whitespace().collect::<Vec<_>>().join(","))
        }
        None => format!("{name}={value}"),
    };
    let mut lines = Vec::new();
    for (kind, uri) in kinds.iter().flat_map(|kind| uris.iter().map(move |uri| (kind, uri))) {
        lines.extend(suites.iter().map(|suite| SourceLine {
            is_enabled:
                !enabled.iter().any(|word| ["no", "false", "0"].contains(&&*word.to_lowercase())),
            kind: kind.clone(),
            options: fields.iter().map(option).collect(),
            uri: uri.clone(),
            suite: suite.clone(),
            components: components.clone(),
            comment: String::new(),
        }));
    }
    lines
}

fn stanza_of(line: &SourceLine) -> String {
    let mut text = format!("Types: {}\nURIs: {}\nSuites: {}\n", line.kind, line.uri, line.suite);
    text.extend(
        (!line.components.is_empty())
            .then(|| format!("Components: {}\n", line.components.join(" "))),
    );
    for (name, value) in line.options.iter().filter_map(|option| option.split_once('=')) {
        text += &match LISTS.iter().find(|(_, option)| *option == name) {
            Some((field, _)) => format!("{field}: {}\n", value.replace(',', " ")),
            None => format!(
                "{}: {value}\n",
                name.split_inclusive('-').map(capitalized).collect::<String>()
            ),
        };
    }
    text + if line.is_enabled { "" } else { "Enabled: no\n" }
}

fn capitalized(word: &str) -> String {
    let mut characters = word.chars();
    characters
        .next()
        .map(|first| first.to_ascii_uppercase())
        .into_iter()
        .chain(characters)
        .collect()
}
