//! Keeps the secrets in URLs out of messages.

/// Hides the credentials and the query of each URL in a text.
pub fn redact(text: &str) -> String {
    let hide = |word: &str| {
        let Some((scheme, rest)) =
            word.split_once("://").filter(|(scheme, _)| !scheme.ends_with("salt"))
        else {
            return word.into();
        };
        let (rest, query) =
            rest.split_once('?').map_or((rest, ""), |(rest, _)| (rest, "?<redacted>"));
        let authority = rest.split('/').next().unwrap_or(rest);
        let (hidden, host) = authority.rfind('@').map_or(("", 0), |at| ("<redacted>", at));
        let end = if query.is_empty() { "" } else { &word[word.trim_end().len()..] };
        format!("{scheme}://{hidden}{}{query}{end}", &rest[host..])
    };
    text.split_inclusive(char::is_whitespace).map(hide).collect()
}

#[cfg(test)]
mod tests {
    #[test]
    fn urls_lose_their_credentials_and_queries() {
        assert_eq!(
            super::redact(
                "get 'https://me:p@ss@host/a@b?token=x' or\nsalt://a?saltenv=b http://host/c"
            ),
            "get 'https://<redacted>@host/a@b?<redacted> or\nsalt://a?saltenv=b http://host/c"
        );
    }
}
