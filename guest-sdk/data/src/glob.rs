//! Shell-style patterns, as Python's `fnmatch` reads them: no escapes, and `*` crosses slashes.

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
