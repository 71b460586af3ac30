//! Compound targets, such as `web* and not ( G@os:Debian or N@canaries )`.

use std::iter::Peekable;
use std::slice::Iter;

use hostctl_value::Value;

use super::{MatchError, Matcher};

const OPERATORS: [&str; 5] = ["and", "or", "not", "(", ")"];

/// Bounds the recursion, and nodegroups that name each other many times over.
const MAX_DEPTH: usize = 100;
const MAX_WORDS: usize = 100_000;

pub fn words(target: &Value) -> Vec<String> {
    match target {
        Value::List(words) => words.iter().map(Value::to_string).collect(),
        text => text.to_string().split_whitespace().map(String::from).collect(),
    }
}

/// Whether a word is sure to be a glob for the id.
pub fn is_glob(word: &str) -> bool {
    !OPERATORS.contains(&word) && !word.contains('@')
}

pub fn matches(matcher: &Matcher, words: Vec<String>) -> Result<bool, MatchError> {
    let mut expanded = Vec::new();
    expand(matcher, words, &mut Vec::new(), &mut expanded)?;
    let mut parser = Parser { matcher, words: expanded.iter().peekable() };
    let result = parser.any_of(0)?;
    parser.words.next().map_or(Ok(result), |word| Err(unexpected(Some(word))))
}

/// As in Salt, a group gets parentheses only if it holds another group or is held by one.
fn expand(
    matcher: &Matcher,
    words: Vec<String>,
    open: &mut Vec<String>,
    out: &mut Vec<String>,
) -> Result<(), MatchError> {
    for word in words {
        if out.len() > MAX_WORDS || open.len() > MAX_DEPTH {
            return Err(MatchError::Refused(format!(
                "it has more than {MAX_WORDS} words or {MAX_DEPTH} levels of nodegroups"
            )));
        }
        let Some(name) = word.strip_prefix("N@").filter(|name| !name.is_empty()) else {
            out.push(word);
            continue;
        };
        let group = matcher.minion.opts.get("nodegroups").and_then(|groups| groups.get(name));
        let group = group
            .ok_or_else(|| MatchError::Malformed(format!("there is no nodegroup '{name}'")))?;
        if open.iter().any(|outer| outer == name) {
            return Err(MatchError::Malformed(format!("the nodegroup '{name}' holds itself")));
        }
        let members = self::words(group);
        if open.is_empty() && !members.iter().any(|member| member.starts_with("N@")) {
            out.extend(as_list_of_ids(group, &members).map_or(members, |list| vec![list]));
            continue;
        }
        open.push(name.into());
        out.push("(".into());
        expand(matcher, members, open, out)?;
        out.push(")".into());
        open.pop();
    }
    Ok(())
}

/// A group of plain words is a list of ids, or a regular expression if it looks like one.
fn as_list_of_ids(group: &Value, members: &[String]) -> Option<String> {
    let is_plain = |word: &String| {
        !OPERATORS.contains(&word.as_str()) && !word.contains('*') && engine(word).is_none()
    };
    let is_regex = group.as_str().is_some_and(|text| text.contains(['(', '[', '{', '\\', '?']));
    members
        .iter()
        .all(is_plain)
        .then(|| format!("{}@{}", if is_regex { 'E' } else { 'L' }, members.join(",")))
}

/// Splits `G@os:Debian` or `G|@os|Debian` into its matcher, delimiter and target.
fn engine(word: &str) -> Option<(&'static str, &str, &str)> {
    let (prefix, target) = word.split_once('@').filter(|(_, target)| !target.is_empty())?;
    let (letter, delimiter) = prefix.split_at_checked(1)?;
    let (kind, takes_delimiter) = match letter {
        "G" => ("grain", true),
        "P" => ("grain_pcre", true),
        "I" => ("pillar", true),
        "J" => ("pillar_pcre", true),
        "L" => ("list", false),
        "S" => ("ipcidr", false),
        "E" => ("pcre", false),
        "R" => ("range", false),
        _ => return None,
    };
    (delimiter.chars().count() <= usize::from(takes_delimiter)).then_some((
        kind,
        if delimiter.is_empty() { ":" } else { delimiter },
        target,
    ))
}

fn unexpected(word: Option<&String>) -> MatchError {
    MatchError::Malformed(
        word.map_or("it ends too soon".into(), |word| format!("'{word}' is out of place")),
    )
}

struct Parser<'a> {
    matcher: &'a Matcher<'a>,
    words: Peekable<Iter<'a, String>>,
}

impl Parser<'_> {
    fn take(&mut self, wanted: &str) -> bool {
        self.words.next_if(|word| *word == wanted).is_some()
    }

    fn any_of(&mut self, depth: usize) -> Result<bool, MatchError> {
        let mut result = self.all_of(depth)?;
        while self.take("or") {
            result |= self.all_of(depth)?;
        }
        Ok(result)
    }

    /// `a not b` means `a and not b`.
    fn all_of(&mut self, depth: usize) -> Result<bool, MatchError> {
        let mut result = self.operand(depth)?;
        while self.take("and") || self.words.peek().is_some_and(|word| *word == "not") {
            result &= self.operand(depth)?;
        }
        Ok(result)
    }

    fn operand(&mut self, depth: usize) -> Result<bool, MatchError> {
        if depth > MAX_DEPTH {
            return Err(MatchError::Refused(format!(
                "its parentheses nest more than {MAX_DEPTH} deep"
            )));
        }
        let negated = self.take("not");
        if self.take("(") {
            let result = self.any_of(depth + 1)?;
            return if self.take(")") {
                Ok(result != negated)
            } else {
                Err(unexpected(self.words.next()))
            };
        }
        let word = self.words.next_if(|word| !OPERATORS.contains(&word.as_str()));
        let word = word.ok_or_else(|| unexpected(self.words.next()))?;
        let (kind, delimiter, target) = engine(word).unwrap_or(("glob", ":", word));
        match (Matcher { delimiter, ..*self.matcher }).matches(kind, &target.into()) {
            Err(MatchError::Malformed(_)) => Ok(negated),
            result => Ok(result? != negated),
        }
    }
}
