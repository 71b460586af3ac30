//! Python's `re.sub`, whose replacement may name groups.

use crate::regex::{Regex, RegexError, whole};

enum Piece {
    Literal(char),
    Group(usize),
}

impl Regex {
    /// Replaces the first `limit` matches.
    pub fn replace(&self, text: &str, with: &str, limit: usize) -> Result<String, RegexError> {
        let pieces = parse_replacement(with, self)?;
        let (mut out, mut done) = (String::new(), 0);
        for groups in self.search_all(text)?.into_iter().take(limit) {
            out.push_str(&text[done..whole(&groups).start]);
            for piece in &pieces {
                match *piece {
                    Piece::Literal(character) => out.push(character),
                    Piece::Group(index) => out += &text[groups[index].clone().unwrap_or_default()],
                }
            }
            done = whole(&groups).end;
        }
        Ok(out + &text[done..])
    }
}

fn parse_replacement(mut rest: &str, regex: &Regex) -> Result<Vec<Piece>, RegexError> {
    let group = |name: &str| {
        let index = name
            .parse()
            .ok()
            .or_else(|| regex.group_named(name))
            .filter(|index| *index <= regex.group_count());
        index
            .map(Piece::Group)
            .ok_or(RegexError::Replacement("refers to a group that the pattern does not have"))
    };
    let mut pieces = Vec::new();
    while let Some((literal, escape)) = rest.split_once('\\') {
        pieces.extend(literal.chars().map(Piece::Literal));
        let digits = |radix, most| {
            escape.chars().take(most).take_while(|digit| digit.is_digit(radix)).count()
        };
        let named = escape.strip_prefix("g<").and_then(|after| Some(after.split_once('>')?.0));
        let control = escape.chars().next().and_then(|letter| "abfnrtv\\".find(letter));
        let (piece, length) = match (named, control) {
            (Some(name), _) => (group(name)?, name.len() + "g<>".len()),
            (_, Some(index)) => (Piece::Literal(b"\x07\x08\x0c\n\r\t\x0b\\"[index].into()), 1),
            _ if escape.starts_with('0') || digits(8, 3) == 3 => {
                let code = u8::from_str_radix(&escape[..digits(8, 3)], 8)
                    .map_err(|_| RegexError::Replacement("has an octal escape above \\377"))?;
                (Piece::Literal(code.into()), digits(8, 3))
            }
            _ if digits(10, 2) > 0 => (group(&escape[..digits(10, 2)])?, digits(10, 2)),
            _ if escape.starts_with(|next: char| !next.is_ascii_alphabetic()) => {
                (Piece::Literal('\\'), 0)
            }
            _ => {
                return Err(RegexError::Replacement("has a backslash that starts no known escape"));
            }
        };
        pieces.push(piece);
        rest = &escape[length..];
    }
    pieces.extend(rest.chars().map(Piece::Literal));
    Ok(pieces)
}
