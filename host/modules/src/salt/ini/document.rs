//! An INI file, in the layout in which Salt writes one back.

use indexmap::IndexMap;

#[derive(Clone, PartialEq)]
enum Item {
    Option {
        key: String,
        value: String,
    },
    /// A comment, or any other line that is no option.
    Other(String),
}

/// The options and other lines under one heading.
#[derive(Clone, Default, PartialEq)]
pub struct Section(Vec<Item>);

/// A parsed INI file.
#[derive(Clone, Default, PartialEq)]
pub struct Document {
    /// The sections, by name. What comes before the first heading is under the empty name.
    pub sections: IndexMap<String, Section>,
    separator: String,
}

fn split<'a>(line: &'a str, separator: &str) -> Option<(&'a str, &'a str)> {
    let (key, value) = line.trim().split_once(separator)?;
    (!key.is_empty()).then(|| (key.trim(), value.trim()))
}

impl Document {
    pub fn parse(text: &str, separator: &str) -> Document {
        let separator = if separator.trim().is_empty() { " " } else { separator.trim() };
        let mut sections = IndexMap::from([(String::new(), Section::default())]);
        let (mut current, mut depth) = (0, 0);
        for line in text.trim_start_matches('\u{feff}').lines() {
            let bare = line.trim();
            if let Some(name) = bare.strip_prefix('[').and_then(|rest| rest.strip_suffix(']')) {
                let entry = sections.entry(name.into());
                current = entry.index();
                entry.or_default();
                continue;
            }
            let items = &mut sections[current].0;
            let indentation = line.len() - line.trim_start().len();
            match (items.last_mut(), split(line, separator)) {
                _ if bare.starts_with(['#', ';']) || bare.is_empty() => {
                    items.push(Item::Other(line.into()))
                }
                (Some(Item::Option { value, .. }), _) if indentation > depth => {
                    value.extend(["\n", line])
                }
                (_, Some((key, value))) => {
                    depth = indentation;
                    items.push(Item::Option { key: key.into(), value: value.into() });
                }
                (_, None) => items.push(Item::Other(line.into())),
            }
        }
        for Section(items) in sections.values_mut() {
            let is_blank = |item: &Item| *item == Item::Other(String::new());
            while items.pop_if(|item| is_blank(item)).is_some() {}
            items.drain(..items.iter().take_while(|item| is_blank(item)).count());
        }
        Document { sections, separator: separator.into() }
    }

    /// Sets an option, and gives its old value. A new option takes the place of one that is
    /// commented out.
    pub fn set(&mut self, section: &str, key: &str, value: &str) -> Option<String> {
        let section = self.sections.entry(section.into()).or_default();
        let old = section.get(key).map(String::from);
        let place = section.0.iter().rposition(|item| match item {
            Item::Option { key: other, .. } => other == key,
            Item::Other(line) => {
                let commented = line
                    .strip_prefix('#')
                    .and_then(|line| split(line.trim_start_matches('#'), &self.separator));
                old.is_none() && commented.is_some_and(|(other, _)| other == key)
            }
        });
        let item = Item::Option { key: key.into(), value: value.into() };
        match place {
            Some(index) => section.0[index] = item,
            None => section.0.push(item),
        }
        old
    }

    /// The file's text. With `spaced`, the separator has a space on each side.
    pub fn text(&self, spaced: bool) -> String {
        let gap = if spaced && self.separator != " " { " " } else { "" };
        let mut text = String::new();
        for (name, Section(items)) in &self.sections {
            if !name.is_empty() {
                text += &format!("{}[{name}]\n", if text.is_empty() { "" } else { "\n" });
            }
            for item in items {
                text += &match item {
                    Item::Option { key, value } => {
                        format!("{key}{gap}{}{gap}{value}\n", self.separator)
                    }
                    Item::Other(line) => format!("{line}\n"),
                };
            }
        }
        text
    }
}

impl Section {
    pub fn options(&self) -> impl Iterator<Item = (&str, &str)> {
        self.0.iter().filter_map(|item| match item {
            Item::Option { key, value } => Some((key.as_str(), value.as_str())),
            Item::Other(_) => None,
        })
    }

    pub fn get(&self, key: &str) -> Option<&str> {
        self.options().filter(|(other, _)| *other == key).last().map(|(_, value)| value)
    }

    pub fn retain(&mut self, keep: impl Fn(&str) -> bool) {
        self.0.retain(|item| !matches!(item, Item::Option { key, .. } if !keep(key)));
    }

    pub fn add_comment(&mut self, line: String) {
        let item = Item::Other(line);
        if !self.0.contains(&item) {
            self.0.push(item);
        }
    }
}
