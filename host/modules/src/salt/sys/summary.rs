//! One sentence on each execution function, for `sys.doc` and the manual.

/// Each line has a function's name, a space, and the sentence.
const SUMMARIES: &str = include_str!("summaries.txt");

/// Each function's name, with what the function does.
fn summaries() -> impl Iterator<Item = (&'static str, &'static str)> {
    SUMMARIES.lines().filter_map(|line| line.split_once(' '))
}

/// What the function of this name does.
pub fn summary(name: &str) -> &'static str {
    summaries().find(|(other, _)| *other == name).map_or("", |(_, summary)| summary)
}

#[cfg(test)]
mod tests {
    #[test]
    fn each_function_has_one_summary() {
        let mut functions = Vec::from_iter(crate::table::function_names());
        functions.sort_unstable();
        assert_eq!(Vec::from_iter(super::summaries().map(|(name, _)| name)), functions);
    }
}
