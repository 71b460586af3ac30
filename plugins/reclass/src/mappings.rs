//! `class_mappings`: lines of a glob or a `/regular expression/`, then the classes that it gives.

use hostctl_data::glob;
use hostctl_data::regex::{Flags, Regex};
use hostctl_sdk::Result;

pub fn classes_for(node: &str, mappings: &[String]) -> Result<Vec<String>> {
    let mut classes = Vec::new();
    for mapping in mappings {
        let Some(rest) = mapping.strip_prefix('/') else {
            let mut words = mapping.split_whitespace().map(unquoted);
            if words.next().is_some_and(|pattern| glob::matches(&pattern, node)) {
                classes.extend(words);
            }
            continue;
        };
        let end = rest.match_indices('/').find(|(at, _)| !rest[..*at].ends_with('\\'));
        let (end, _) =
            end.ok_or_else(|| format!("the mapping '{mapping}' has no closing slash"))?;
        let regex = Regex::new(&rest[..end].replace("\\\\", "\\"), Flags::default());
        let groups = regex.and_then(|regex| regex.search(node, 0));
        let Some(groups) = groups.map_err(|error| error.to_string())? else { continue };
        for mut class in rest[end + 1..].split_whitespace().map(unquoted) {
            for (number, span) in groups.iter().enumerate().skip(1).rev() {
                class = class.replace(&format!("\\{number}"), &node[span.clone().unwrap_or(0..0)]);
            }
            classes.push(class);
        }
    }
    Ok(classes)
}

/// A word as a shell reads it.
fn unquoted(word: &str) -> String {
    if word.starts_with(['\'', '"']) {
        return word.trim_matches(['\'', '"']).into();
    }
    word.split("\\\\").map(|part| part.replace('\\', "")).collect::<Vec<_>>().join("\\")
}
