//! Breaks text into lines at the same places as Python's `textwrap`.

use super::text::{is_word, split_at_char, trim};

pub struct Wrapper {
    pub width: usize,
    pub break_long_words: bool,
    pub break_on_hyphens: bool,
}

impl Wrapper {
    pub fn wrap(&self, text: &str) -> Vec<String> {
        let mut pieces = self.pieces(text);
        pieces.reverse();
        let mut lines = Vec::new();
        while !pieces.is_empty() {
            pieces.pop_if(|piece| !lines.is_empty() && trim(piece).is_empty());
            let (mut line, mut room) = (Vec::new(), self.width);
            while let Some(piece) = pieces.pop_if(|piece| piece.chars().count() <= room) {
                room -= piece.chars().count();
                line.push(piece);
            }
            if let Some(long) = pieces.pop_if(|piece| {
                piece.chars().count() > self.width && (self.break_long_words || line.is_empty())
            }) {
                let head = if self.break_long_words { self.head_of(long, room) } else { long };
                line.push(head);
                pieces.extend(Some(&long[head.len()..]).filter(|tail| !tail.is_empty()));
            }
            line.pop_if(|piece| trim(piece).is_empty());
            lines.extend((!line.is_empty()).then(|| line.concat()));
        }
        lines
    }

    fn head_of<'a>(&self, word: &'a str, room: usize) -> &'a str {
        let head = split_at_char(word, room).0;
        match head.rfind('-') {
            Some(hyphen)
                if self.break_on_hyphens && !head[..hyphen].trim_matches('-').is_empty() =>
            {
                &head[..=hyphen]
            }
            _ => head,
        }
    }

    /// Runs of space, and words or the parts of them between which a line may end.
    fn pieces<'a>(&self, text: &'a str) -> Vec<&'a str> {
        let is_blank = |character| matches!(character, ' ' | '\t'..='\r');
        let (mut pieces, mut start) = (Vec::new(), 0);
        for (at, next) in text.char_indices().skip(1) {
            let (before, after) = text.split_at(at);
            if before.ends_with(is_blank) != is_blank(next)
                || (self.break_on_hyphens && breaks_at_dash(before, after))
            {
                pieces.push(&text[start..at]);
                start = at;
            }
        }
        pieces.extend(Some(&text[start..]).filter(|rest| !rest.is_empty()));
        pieces
    }
}

/// A line may end after a hyphen within a word, and on either side of a `--` between words.
fn breaks_at_dash(before: &str, after: &str) -> bool {
    fn has_two_letters(mut characters: impl Iterator<Item = char>) -> bool {
        let is_letter = |character: Option<char>| {
            character.is_some_and(|letter| is_word(letter) && !letter.is_numeric())
        };
        is_letter(characters.next())
            && is_letter(
                characters
                    .next()
                    .and_then(|next| if next == '-' { characters.next() } else { Some(next) }),
            )
    }
    let (left, right) = (before.trim_end_matches('-'), after.trim_start_matches('-'));
    match (before.len() - left.len(), after.len() - right.len()) {
        (1, 0) => has_two_letters(left.chars().rev()) && has_two_letters(right.chars()),
        (0, 2..) | (2.., 0) => {
            left.ends_with(|last| is_word(last) || "!\"'&.,?".contains(last))
                && right.starts_with(is_word)
        }
        _ => false,
    }
}

pub fn expand_tabs(text: &str, size: usize) -> String {
    let (mut out, mut column) = (String::new(), 0);
    for character in text.chars() {
        let (shown, count) =
            if character == '\t' { (' ', size - column % size.max(1)) } else { (character, 1) };
        out.extend(std::iter::repeat_n(shown, count));
        column = if matches!(character, '\n' | '\r') { 0 } else { column + count };
    }
    out
}
