//! Shell-style patterns, as Python's `fnmatch` reads them: no escapes, and `*` crosses slashes.

use std::cmp::Ordering;

pub fn is_pattern(text: &str) -> bool {
    text.contains(['*', '?', '['])
}

pub fn matches(pattern: &str, text: &str) -> bool {
    let (mut pattern, mut text) = (pattern, text);
    // After a mismatch, the latest `*` takes one more character. Earlier ones never need to.
    let mut retry = None;
    loop {
        if let Some(rest) = pattern.strip_prefix('*') {
            pattern = rest;
            retry = Some((rest, text));
            continue;
        }
        let mut characters = text.chars();
        let Some(character) = characters.next() else { return pattern.is_empty() };
        if let Some(rest) = step(pattern, character) {
            (pattern, text) = (rest, characters.as_str());
        } else if let Some((after_star, taken_from)) = retry {
            let mut characters = taken_from.chars();
            characters.next();
            (pattern, text) = (after_star, characters.as_str());
            retry = Some((pattern, text));
        } else {
            return false;
        }
    }
}

/// Matches a path one name at a time, as Python's `glob` does. A wildcard skips hidden names.
pub fn matches_path(pattern: &str, path: &str) -> bool {
    let same_name = |(wanted, name): (&str, &str)| {
        (wanted.starts_with('.') || !name.starts_with('.')) && matches(wanted, name)
    };
    pattern.split('/').count() == path.split('/').count()
        && pattern.split('/').zip(path.split('/')).all(same_name)
}

/// Names that many patterns are tried on. A pattern is tried only on those that have its literal
/// start, or else its literal end, whichever are fewer.
pub struct Index {
    names: Vec<String>,
    by_start: Vec<usize>,
    by_end: Vec<usize>,
}

impl Index {
    pub fn new(names: Vec<String>) -> Index {
        let mut by_start: Vec<_> = (0..names.len()).collect();
        let mut by_end = by_start.clone();
        by_start.sort_by_key(|at| &names[*at]);
        by_end.sort_by(|a, b| names[*a].bytes().rev().cmp(names[*b].bytes().rev()));
        Index { names, by_start, by_end }
    }

    pub fn names(&self) -> &[String] {
        &self.names
    }

    /// The positions of the names that match, in order.
    pub fn find(&self, pattern: &str) -> Vec<usize> {
        let start = pattern.split(['*', '?', '[']).next().unwrap_or_default();
        let end = pattern.rsplit(['*', '?', ']']).next().unwrap_or_default();
        let starting =
            self.range(&self.by_start, |name| name.bytes().take(start.len()).cmp(start.bytes()));
        let ending = self
            .range(&self.by_end, |name| name.bytes().rev().take(end.len()).cmp(end.bytes().rev()));
        let mut found = if starting.len() < ending.len() { starting } else { ending }.to_vec();
        found.retain(|at| matches(pattern, &self.names[*at]));
        found.sort_unstable();
        found
    }

    fn range<'a>(&self, sorted: &'a [usize], order: impl Fn(&str) -> Ordering) -> &'a [usize] {
        let rest = &sorted[sorted.partition_point(|at| order(&self.names[*at]).is_lt())..];
        &rest[..rest.partition_point(|at| order(&self.names[*at]).is_eq())]
    }
}

/// The rest of the pattern, if its first element matches `character`.
fn step(pattern: &str, character: char) -> Option<&str> {
    if let Some((members, negated, rest)) = class(pattern) {
        return (in_class(members, character) != negated).then_some(rest);
    }
    pattern.strip_prefix(['?', character])
}

fn class(pattern: &str) -> Option<(&str, bool, &str)> {
    let inner = pattern.strip_prefix('[')?;
    let (negated, inner) = inner.strip_prefix('!').map_or((false, inner), |rest| (true, rest));
    let first = inner.chars().next()?.len_utf8();
    let end = first + inner[first..].find(']')?;
    Some((&inner[..end], negated, &inner[end + 1..]))
}

fn in_class(members: &str, character: char) -> bool {
    let members: Vec<char> = members.chars().collect();
    let mut rest = members.as_slice();
    loop {
        rest = match rest {
            [] => return false,
            [low, '-', high, ..] if (low..=high).contains(&&character) => return true,
            [_, '-', _, rest @ ..] => rest,
            [member, ..] if *member == character => return true,
            [_, rest @ ..] => rest,
        };
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_index_finds_what_trying_every_name_finds() {
        let words = |letters: &'static str| {
            let longer = move |all: &Vec<String>| {
                let with = |word: &String| {
                    letters.chars().map(|last| format!("{word}{last}")).collect::<Vec<_>>()
                };
                Some(all.iter().flat_map(with).collect())
            };
            std::iter::successors(Some(vec![String::new()]), longer).take(5).flatten()
        };
        let index = Index::new(words("bé[]").collect());
        for pattern in words("bé*?[]!") {
            let all = 0..index.names().len();
            let wanted: Vec<_> = all.filter(|at| matches(&pattern, &index.names()[*at])).collect();
            assert_eq!(index.find(&pattern), wanted, "{pattern}");
        }
    }

    #[test]
    fn wildcards_and_classes() {
        for (pattern, text) in
            [("web*", "web/1"), ("*a*b", "xaab"), ("w[!a-c]?", "wé1"), ("[]-]", "-"), ("a[", "a[")]
        {
            assert!(matches(pattern, text), "{pattern}");
        }
        for (pattern, text) in [("web", "web1"), ("[a-c]", "-"), ("?", ""), ("Web*", "web")] {
            assert!(!matches(pattern, text), "{pattern}");
        }
        assert!(
            matches_path("a/*.yml", "a/b.yml")
                && !matches_path("*.yml", "a/b.yml")
                && !matches_path("*", ".git")
        );
    }
}
