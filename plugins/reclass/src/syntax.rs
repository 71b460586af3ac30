//! Strings with `${references}`, which may nest, and `$[inventory queries]`.

use hostctl_sdk::Result;

pub enum Part {
    Text(String),
    Reference(Vec<Part>),
    Query(String),
}

pub fn is_template(text: &str) -> bool {
    text.contains("${") || text.contains("$[")
}

pub fn parse(mut text: &str) -> Result<Vec<Part>> {
    parts(&mut text, false)
}

fn parts(rest: &mut &str, in_reference: bool) -> Result<Vec<Part>> {
    let escapable = if in_reference { ["${", "}"] } else { ["${", "$["] };
    let mut parts = Vec::new();
    loop {
        let doubled = rest.strip_prefix("\\\\");
        let escaped = escapable
            .iter()
            .find(|mark| rest.strip_prefix('\\').is_some_and(|r| r.starts_with(**mark)));
        // How much to pass over, and how much after that is text.
        let (skipped, kept) = if doubled
            .is_some_and(|after| ["${", "$[", "}", "]"].iter().any(|mark| after.starts_with(mark)))
        {
            (1, 1)
        } else if let Some(mark) = escaped {
            (1, mark.len())
        } else if let Some(after) = rest.strip_prefix("${") {
            *rest = after;
            parts.push(Part::Reference(self::parts(rest, true)?));
            continue;
        } else if let Some(after) = rest.strip_prefix("$[").filter(|_| !in_reference) {
            let (query, after) = after.split_once(']').ok_or("a `$[` has no `]`")?;
            *rest = after;
            parts.push(Part::Query(query.into()));
            continue;
        } else if let Some(after) = rest.strip_prefix('}').filter(|_| in_reference) {
            *rest = after;
            return Ok(parts);
        } else if let Some(first) = rest.chars().next() {
            (0, first.len_utf8())
        } else {
            return if in_reference { Err("a `${` has no `}`".into()) } else { Ok(parts) };
        };
        let (text, after) = rest[skipped..].split_at(kept);
        match parts.last_mut() {
            Some(Part::Text(earlier)) => earlier.push_str(text),
            _ => parts.push(Part::Text(text.into())),
        }
        *rest = after;
    }
}
