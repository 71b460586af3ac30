//! Slash-separated paths as text, with the results of Python's `posixpath`. Nothing here opens a
//! file.

pub fn split(path: &str) -> (&str, &str) {
    let (head, name) = path.split_at(path.rfind('/').map_or(0, |slash| slash + 1));
    let trimmed = head.trim_end_matches('/');
    (if trimmed.is_empty() { head } else { trimmed }, name)
}

pub fn dirname(path: &str) -> &str {
    split(path).0
}

pub fn join(base: &str, next: &str) -> String {
    match base {
        _ if next.starts_with('/') => next.into(),
        _ if base.is_empty() || base.ends_with('/') => format!("{base}{next}"),
        _ => format!("{base}/{next}"),
    }
}

/// Removes `.`, doubled slashes, and each `..` that has a name before it.
pub fn normalize(path: &str) -> String {
    let lead = match path.len() - path.trim_start_matches('/').len() {
        0 => "",
        2 => "//",
        _ => "/",
    };
    let mut names = Vec::new();
    for name in path.split('/') {
        match name {
            "" | "." => {}
            ".." if names.last().is_some_and(|last| *last != "..") => _ = names.pop(),
            ".." if !lead.is_empty() => {}
            _ => names.push(name),
        }
    }
    if lead.is_empty() && names.is_empty() {
        ".".into()
    } else {
        format!("{lead}{}", names.join("/"))
    }
}

/// Splits `salt://path?saltenv=name` into the path and the environment. A `|` before the path
/// lets it have any characters.
pub fn salt_url(url: &str) -> Option<(&str, Option<&str>)> {
    let rest = url.strip_prefix("salt://")?;
    let (path, environment) =
        rest.split_once("?saltenv=").map_or((rest, None), |(path, name)| (path, Some(name)));
    Some((path.strip_prefix('|').unwrap_or(path).trim_start_matches('/'), environment))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn paths_normalize_as_in_python() {
        assert_eq!(
            ["a//b/./../c/", "../a/../..", "/..", "", "//a"].map(normalize),
            ["a/c", "../..", "/", ".", "//a"]
        );
        assert_eq!(
            ["/a", "a//b", "a", "a/"].map(split),
            [("/", "a"), ("a", "b"), ("", "a"), ("a", "")]
        );
    }
}
