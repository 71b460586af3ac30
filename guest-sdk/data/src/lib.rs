//! Salt's rules for looking into, matching and merging data, shared by the host and the plugins.

pub mod bind;
pub mod glob;
pub mod merge;
pub mod network;
pub mod path;
pub mod regex;
mod replacement;
pub mod traverse;
pub mod vault;

/// The candidate that `wanted` is most likely a misspelling of.
pub fn nearest<S: AsRef<str>>(wanted: &str, candidates: impl IntoIterator<Item = S>) -> Option<S> {
    let length = wanted.chars().count();
    let tolerance = (length / 3).clamp(1, 3);
    candidates
        .into_iter()
        .filter(|candidate| {
            candidate.as_ref().chars().count().abs_diff(length) <= tolerance && length <= 200
        })
        .map(|candidate| (strsim::osa_distance(wanted, candidate.as_ref()), candidate))
        .filter(|(distance, _)| (1..=tolerance).contains(distance) && *distance < length)
        .min_by(|(a, first), (b, second)| {
            a.cmp(b).then_with(|| first.as_ref().cmp(second.as_ref()))
        })
        .map(|(_, candidate)| candidate)
}

/// "did you mean …?", if one of the candidates is near enough.
pub fn suggestion<S: AsRef<str>>(
    wanted: &str,
    candidates: impl IntoIterator<Item = S>,
) -> Option<String> {
    nearest(wanted, candidates).map(|name| format!("did you mean '{}'?", name.as_ref()))
}

#[cfg(test)]
mod tests {
    #[test]
    fn only_a_close_name_is_suggested() {
        assert_eq!(super::nearest("prot", ["host", "port"]), Some("port"));
        assert_eq!(super::nearest("prot", ["host", "name"]), None);
    }
}
