//! Gives libFuzzer the target that FUZZ_TARGET names.

#![no_main]

use std::sync::LazyLock;

static TARGET: LazyLock<fn(&[u8])> = LazyLock::new(|| {
    let wanted = std::env::var("FUZZ_TARGET").unwrap_or_default();
    let found = hostctl_fuzz::TARGETS.into_iter().find(|(name, _)| *name == wanted);
    found.expect("FUZZ_TARGET names a folder of fuzz/inputs").1
});

libfuzzer_sys::fuzz_target!(
    // libFuzzer's own hook would abort at a panic of the YAML parser, which the loader catches.
    init: drop(std::panic::take_hook()),
    |input: &[u8]| TARGET(input)
);
