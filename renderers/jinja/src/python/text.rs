//! Python's ideas of space, lines and case.

use unicode_properties::{GeneralCategory, GeneralCategoryGroup, UnicodeGeneralCategory};

pub fn is_space(character: char) -> bool {
    character.is_whitespace() || ('\x1c'..='\x1f').contains(&character)
}

pub fn is_word(character: char) -> bool {
    is_letter(character) || character.is_numeric() || character == '_'
}

pub fn is_letter(character: char) -> bool {
    character.general_category_group() == GeneralCategoryGroup::Letter
}

pub fn is_decimal(character: char) -> bool {
    character.general_category() == GeneralCategory::DecimalNumber
}

/// Python reads numbers in any script. Unicode keeps each script's digits in order, from zero.
pub fn with_ascii_digits(text: &str) -> String {
    let ascii = |digit: char| {
        let run = ('\0'..digit).rev().take_while(|earlier| is_decimal(*earlier)).count();
        char::from(b'0' + (run % 10) as u8)
    };
    text.chars()
        .map(|next| if !next.is_ascii() && is_decimal(next) { ascii(next) } else { next })
        .collect()
}

pub fn trim(text: &str) -> &str {
    text.trim_matches(is_space)
}

pub fn words(text: &str) -> impl Iterator<Item = &str> {
    text.split(is_space).filter(|word| !word.is_empty())
}

fn is_line_break(character: char) -> bool {
    matches!(character, '\n'..='\r' | '\x1c'..='\x1e' | '\u{85}' | '\u{2028}' | '\u{2029}')
}

pub fn lines(mut text: &str, keep_ends: bool) -> Vec<&str> {
    let mut lines = Vec::new();
    while !text.is_empty() {
        let (end, next) = match text.match_indices(is_line_break).next() {
            Some((at, _)) if text[at..].starts_with("\r\n") => (at, at + 2),
            Some((at, mark)) => (at, at + mark.len()),
            None => (text.len(), text.len()),
        };
        lines.push(&text[..if keep_ends { next } else { end }]);
        text = &text[next..];
    }
    lines
}

fn is_title(character: char) -> bool {
    !character.is_ascii() && character.general_category() == GeneralCategory::TitlecaseLetter
}

pub fn is_cased(character: char) -> bool {
    character.is_lowercase() || character.is_uppercase() || is_title(character)
}

pub fn is_lower(text: &str) -> bool {
    text.contains(char::is_lowercase)
        && !text.contains(char::is_uppercase)
        && !text.contains(is_title)
}

pub fn is_upper(text: &str) -> bool {
    text.contains(char::is_uppercase)
        && !text.contains(char::is_lowercase)
        && !text.contains(is_title)
}

pub fn capitalize(text: &str) -> String {
    let Some(first) = text.chars().next() else { return String::new() };
    // A letter can become two, as ß does, and only the first of them stays a capital.
    let mut upper = first.to_uppercase();
    // Four letters are pairs, with a form of their own in which only the first is a capital.
    if let Some(pair) = "ǅǈǋǲ".chars().find(|pair| pair.to_uppercase().eq(upper.clone())) {
        return format!("{pair}{}", text[first.len_utf8()..].to_lowercase());
    }
    let head = upper.next().into_iter().chain(upper.flat_map(char::to_lowercase));
    head.chain(text.to_lowercase().chars().skip(first.to_lowercase().count())).collect()
}

pub fn title(text: &str) -> String {
    text.split_inclusive(|character| !is_cased(character)).map(capitalize).collect()
}

pub fn pad(text: &str, fill: char, left: usize, right: usize) -> String {
    std::iter::repeat_n(fill, left)
        .chain(text.chars())
        .chain(std::iter::repeat_n(fill, right))
        .collect()
}

/// How many characters `text` is short of `width`.
pub fn shortfall(text: &str, width: usize) -> usize {
    width.saturating_sub(text.chars().count())
}

/// An odd character of padding goes on the left only when the width is odd too.
pub fn center(text: &str, width: usize, fill: char) -> String {
    let gap = shortfall(text, width);
    let left = gap / 2 + (gap & width & 1);
    pad(text, fill, left, gap - left)
}

/// The first `count` characters, and the rest.
pub fn split_at_char(text: &str, count: usize) -> (&str, &str) {
    text.split_at(text.char_indices().nth(count).map_or(text.len(), |(at, _)| at))
}
