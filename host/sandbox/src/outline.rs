//! Finds the nested keys of YAML in block style, by their indentation. The YAML renderer places
//! only the top-level ones.

/// The separator between the keys of a path, in a landmark's name.
pub const SEPARATOR: &str = "\0";

const MAX_DEPTH: usize = 16;

fn key_of(line: &str) -> Option<&str> {
    match line.chars().next()? {
        quote @ ('\'' | '"') => line[1..]
            .split_once(quote)
            .filter(|(_, rest)| rest.starts_with(':'))
            .map(|(key, _)| key),
        _ => line.split_once(": ").map(|(key, _)| key).or(line.trim_end().strip_suffix(':')),
    }
}

/// The path of each nested key, with the key's byte offset in the text.
pub fn nested_keys(text: &str) -> Vec<(String, usize)> {
    let (mut open, mut found, mut next) = (Vec::<(usize, &str)>::new(), Vec::new(), 0);
    for line in text.split_inclusive('\n') {
        let body = line.trim_start_matches(' ');
        let (indent, offset) = (line.len() - body.len(), next);
        next += line.len();
        let Some(key) = key_of(body).filter(|key| !key.starts_with('#')) else { continue };
        open.retain(|(outer, _)| *outer < indent);
        open.push((indent, key));
        if (2..=MAX_DEPTH).contains(&open.len()) && open.iter().all(|(_, key)| key.len() < 256) {
            let path: Vec<_> = open.iter().map(|(_, key)| *key).collect();
            found.push((path.join(SEPARATOR), offset + indent));
        }
    }
    found
}
