//! Splits a command line that goes through no shell.

/// The words of `line` as Python's `shlex.split` gives them, or `None` if a quote or an escape is
/// left open. Unlike in a shell, `#` starts no comment, and within double quotes a backslash
/// escapes only itself and the quote.
pub fn split_words(line: &str) -> Option<Vec<String>> {
    let (mut words, mut word, mut quote) = (Vec::new(), None::<String>, None);
    let mut characters = line.chars();
    while let Some(next) = characters.next() {
        if quote.is_none() && matches!(next, ' ' | '\t' | '\r' | '\n') {
            words.extend(word.take());
            continue;
        }
        let word = word.get_or_insert_default();
        match (quote, next) {
            (None, '\'' | '"') => quote = Some(next),
            (Some(open), _) if open == next => quote = None,
            (None | Some('"'), '\\') => {
                let escaped = characters.next()?;
                word.extend((quote.is_some() && !matches!(escaped, '"' | '\\')).then_some('\\'));
                word.push(escaped);
            }
            _ => word.push(next),
        }
    }
    words.extend(word);
    quote.is_none().then_some(words)
}

#[test]
fn words_are_split_as_in_python() {
    let words = split_words(r#" a\ b '' #c "\$ \" \\" '\' x"y"'z' "#).unwrap();
    assert_eq!(words, ["a b", "", "#c", r#"\$ " \"#, r"\", "xyz"]);
    assert_eq!(["'a", "a\\", "\"a"].map(split_words), [None, None, None]);
}
