//! `${a:b}` in strings. As in Salt there is one pass, in order, and each result replaces every
//! equal string in the pillar; a reference to nothing stays as it is.

use hostctl_sdk::{Result, Value};

use crate::shared::Shared;

pub fn expand(pillars: &Shared) -> Result<()> {
    let Shared::Map(entries) = pillars else { return Ok(()) };
    // At the top, Salt goes through the values as they were before any replacement.
    let before = entries.borrow().clone();
    before.iter().try_for_each(|(_, value)| visit(value, pillars))
}

fn visit(value: &Shared, pillars: &Shared) -> Result<()> {
    let child = |index: usize| match value {
        Shared::Map(entries) => entries.borrow().get(index).map(|(_, value)| value.clone()),
        Shared::List(items) => items.borrow().get(index).cloned(),
        Shared::Scalar(_) => None,
    };
    let mut children = (0..).map_while(child).filter(|child| is_reached(value, child));
    children.try_for_each(|child| visit(&child, pillars))?;
    value.as_str().map_or(Ok(()), |text| expand_text(text, pillars))
}

/// A list directly inside a list is left alone.
fn is_reached(parent: &Shared, child: &Shared) -> bool {
    !matches!((parent, child), (Shared::List(_), Shared::List(_)))
}

fn expand_text(original: &str, pillars: &Shared) -> Result<()> {
    let mut text = original.to_owned();
    for (before, reference) in references_in(original) {
        if before == Some('\\') {
            replace(pillars, &text, &text.replace(&format!("\\{reference}"), reference));
            continue;
        }
        let path = &reference[2..reference.len() - 1];
        let Some(found) = path.split(':').try_fold(pillars.clone(), |at, key| at.get(&key.into()))
        else {
            continue;
        };
        let found = found.as_str().ok_or_else(|| format!("{reference} must lead to a string"))?;
        let expanded = text.replace(reference, found);
        replace(pillars, &text, &expanded);
        text = expanded;
    }
    Ok(())
}

/// Each reference with the character before it. Salt misses one that directly follows another, a
/// line break or a `$`.
fn references_in(text: &str) -> Vec<(Option<char>, &str)> {
    let (mut found, mut searched) = (Vec::new(), 0);
    for (start, _) in text.match_indices("${") {
        let before = text.get(searched..start).and_then(|gap| gap.chars().next_back());
        let rest = text[start..].lines().next().unwrap_or_default();
        if let Some(end) =
            rest.find('}').filter(|_| start == 0 || before.is_some_and(|c| c != '\n'))
        {
            searched = start + end + 1;
            found.extend((before != Some('$')).then_some((before, &rest[..=end])));
        }
    }
    found
}

fn replace(within: &Shared, old: &str, new: &str) {
    let update = |child: &mut Shared| match child.as_str() {
        Some(text) if text == old => *child = Value::from(new).into(),
        None if is_reached(within, child) => replace(child, old, new),
        _ => {}
    };
    match within {
        Shared::Map(entries) => {
            entries.borrow_mut().iter_mut().for_each(|entry| update(&mut entry.1))
        }
        Shared::List(items) => items.borrow_mut().iter_mut().for_each(update),
        Shared::Scalar(_) => {}
    }
}
