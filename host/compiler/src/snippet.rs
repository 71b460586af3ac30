//! Makes a source line safe to print: no control characters, and from a pillar file no values.

const MAX_LINE: usize = 160;
const MASK: char = '…';

/// One line of at most `limit` characters, in which nothing can steer a terminal.
pub fn printable(text: &str, limit: usize) -> String {
    let mut shown = String::new();
    for (index, character) in text.chars().enumerate() {
        match character {
            _ if index == limit => return shown + "…",
            _ if character.is_control() => shown.extend(character.escape_default()),
            _ => shown.push(character),
        }
    }
    shown
}

/// A source line as a report shows it, with its values masked if it is `secret`.
pub fn of_line(line: &str, secret: bool) -> String {
    let line = line.trim_start_matches('\u{feff}').trim_end();
    printable(&if secret { mask(line) } else { line.into() }, MAX_LINE)
}

/// Keeps the indentation, a leading key, and Jinja's tags without their literals.
fn mask(line: &str) -> String {
    let body = line.trim_start_matches([' ', '\t', '-']);
    let is_key = |key: &str| {
        key.chars().all(|character| character.is_alphanumeric() || "_-.".contains(character))
    };
    let key = body
        .split_once(':')
        .filter(|(key, rest)| is_key(key) && (rest.is_empty() || rest.starts_with(' ')));
    let (head, mut rest) = line.split_at(line.len() - key.map_or(body, |(_, rest)| rest).len());
    let mut shown = String::from(head);
    while !rest.is_empty() {
        let start = [rest.find("{{"), rest.find("{%")].into_iter().flatten().min();
        let tag = start.and_then(|start| Some((start, mask_tag(&rest[start..])?)));
        let (text, (tag, after)) =
            tag.map_or((rest, (String::new(), "")), |(start, tag)| (&rest[..start], tag));
        let value = text.trim_start();
        shown.push_str(&text[..text.len() - value.len()]);
        shown.extend((!value.is_empty()).then_some(MASK));
        shown.push_str(&tag);
        rest = after;
    }
    shown
}

/// The masked tag and what follows it, if the tag is closed on this line.
fn mask_tag(text: &str) -> Option<(String, &str)> {
    let mut shown = String::new();
    let mut characters = text.chars();
    while !shown.ends_with("}}") && !shown.ends_with("%}") {
        match characters.next()? {
            quote @ ('\'' | '"') => {
                while let Some(inner) = Some(characters.next()?).filter(|inner| *inner != quote) {
                    if inner == '\\' {
                        characters.next();
                    }
                }
                shown.extend([quote, MASK, quote]);
            }
            digit
                if digit.is_ascii_digit()
                    && !shown.ends_with(|last: char| last.is_alphanumeric() || last == '_') =>
            {
                characters = characters
                    .as_str()
                    .trim_start_matches(|next: char| next.is_alphanumeric() || next == '_')
                    .chars();
                shown.push(MASK);
            }
            other => shown.push(other),
        }
    }
    Some((shown, characters.as_str()))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn values_are_masked_and_structure_is_kept() {
        for (line, masked) in [
            ("  - password: hunter2", "  - password: …"),
            ("user:pass@host", "…"),
            ("db: x{{ f('s\\'3', 0x1f, a1) }}y {{ open", "db: …{{ f('…', …, a1) }}…"),
            ("{% set pin = \"}}12\" %}", "{% set pin = \"…\" %}"),
            ("{% set pin = 'unclosed %}", "…"),
        ] {
            assert_eq!(of_line(line, true), masked);
        }
    }

    #[test]
    fn control_characters_are_escaped() {
        assert_eq!(of_line("a\x1b[2Jb\r", false), "a\\u{1b}[2Jb");
    }
}
