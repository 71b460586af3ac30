//! The order of RPM's versions, by the rules of rpm-version(7). rpm itself can be asked only from
//! 4.16 on.

use std::cmp::Ordering;

/// One segment of a version, in ascending order of kind.
#[derive(PartialEq, Eq, PartialOrd, Ord)]
enum Segment<'a> {
    Tilde,
    End,
    Caret,
    Letters(&'a str),
    /// The count of digits and the digits, without leading zeros.
    Number(usize, &'a str),
}

fn segments(mut text: &str) -> Vec<Segment<'_>> {
    let mut all = Vec::new();
    while let Some(first) = text.chars().next() {
        let run = |is_same: fn(&u8) -> bool| text.bytes().take_while(is_same).count();
        let length =
            run(u8::is_ascii_digit).max(run(u8::is_ascii_alphabetic)).max(first.len_utf8());
        let word;
        (word, text) = text.split_at(length);
        let digits = word.trim_start_matches('0');
        all.extend(match first {
            '~' => Some(Segment::Tilde),
            '^' => Some(Segment::Caret),
            '0'..='9' => Some(Segment::Number(digits.len(), digits)),
            _ => first.is_ascii_alphabetic().then_some(Segment::Letters(word)),
        });
    }
    all.push(Segment::End);
    all
}

/// Compares two of `[EPOCH:]VERSION[-RELEASE]`. As in Salt, a release counts only if both have one.
pub fn compare(left: &str, right: &str) -> Ordering {
    let [left, right] = [left, right].map(|whole| {
        let (epoch, rest) = whole.split_once(':').unwrap_or(("0", whole));
        let (version, release) = rest
            .split_once('-')
            .map_or((rest, None), |(version, release)| (version, Some(release)));
        ((segments(epoch), segments(version)), release.map(segments))
    });
    let releases = left.1.zip(right.1).map_or(Ordering::Equal, |(left, right)| left.cmp(&right));
    left.0.cmp(&right.0).then(releases)
}

#[test]
fn versions_are_in_rpms_order() {
    let ascending = "1.0~rc1 1.0~rc2 1.0 1.0^git1 1.0a 1.0.1 1.2-1 1.2-1.el9 1.2-10 1.10-1 2 1:0.1";
    let all: Vec<_> = ascending.split(' ').collect();
    for (index, left) in all.iter().enumerate() {
        for (other, right) in all.iter().enumerate() {
            assert_eq!(compare(left, right), index.cmp(&other), "{left} and {right}");
        }
    }
    assert!(compare("0:1.01_a", "1.1.a-5").is_eq());
}
