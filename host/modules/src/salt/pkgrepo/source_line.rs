//! One line of apt's `sources.list`.

use std::collections::BTreeSet;
use std::fmt;

/// A parsed `deb` or `deb-src` line, which may be commented out.
#[derive(Clone, PartialEq)]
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

    pub fn set_option(&mut self, name: &str, value: &str) {
        let (start, option) = (format!("{name}="), format!("{name}={value}"));
        match self.options.iter_mut().find(|other| other.starts_with(&start)) {
            Some(old) => *old = option,
            None => self.options.insert(0, option),
        }
    }

    /// The architectures that the line is limited to, if any.
    pub fn architectures(&self) -> BTreeSet<&str> {
        self.option("arch").into_iter().flat_map(|names| names.split(',')).collect()
    }

    /// Whether both lines read the same `Release` file, for which apt wants one `signed-by`.
    pub fn shares_release(&self, other: &SourceLine) -> bool {
        self.uri.trim_end_matches('/') == other.uri.trim_end_matches('/')
            && self.suite == other.suite
    }

    /// Whether both lines name a component of one repository for the same architecture.
    pub fn overlaps(&self, other: &SourceLine) -> bool {
        let (own, others) = (self.architectures(), other.architectures());
        let shares_component = self.components == other.components
            || self.components.iter().any(|name| other.components.contains(name));
        self.kind == other.kind
            && self.shares_release(other)
            && shares_component
            && (own.is_empty() || others.is_empty() || !own.is_disjoint(&others))
    }

    /// This line with only the components that `keep` takes, unless none is left.
    pub fn with_components(&self, keep: impl Fn(&String) -> bool) -> Option<SourceLine> {
        let components: Vec<_> =
            self.components.iter().filter(|name| keep(name)).cloned().collect();
        (!components.is_empty()).then(|| SourceLine { components, ..self.clone() })
    }

    /// Whether this line says all that `wanted` does. Order and spacing do not count, nor does a
    /// comment unless `wanted` has one.
    pub fn satisfies(&self, wanted: &SourceLine) -> bool {
        self.is_enabled == wanted.is_enabled
            && BTreeSet::from_iter(&self.options) == BTreeSet::from_iter(&wanted.options)
            && wanted.components.iter().all(|name| self.components.contains(name))
            && (wanted.comment.is_empty() || self.comment == wanted.comment)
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
