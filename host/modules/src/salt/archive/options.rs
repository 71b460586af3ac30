//! The `options` argument, which Salt passes to tar or unzip.

use std::path::Path;

use hostctl_value::Value;

use crate::arguments::Argument;

/// Options of tar that change nothing here.
const IDLE: &str = "--bzip2 --extract --gzip --lzma --overwrite --preserve-permissions --same-owner \
    --same-permissions --verbose --xz --zstd";

/// The options that choose members and their places, or that change nothing here.
#[derive(Default)]
pub struct ToolOptions {
    /// How many names are taken from the start of each path.
    pub strip: usize,
    pub drops_owners: bool,
    /// The letters of the short options, which mean one thing to tar and another to unzip.
    pub letters: String,
    pub excluded: Vec<String>,
}

impl Argument for ToolOptions {
    const WANTED: &str = "--strip-components, --exclude, --no-same-owner, unzip's -j, or a flag for compression or verbosity";

    fn read(value: &Value) -> Option<ToolOptions> {
        let mut words = shlex::split(&value.to_string())?.into_iter();
        let mut options = ToolOptions::default();
        while let Some(word) = words.next() {
            let (name, joined) = word
                .split_once('=')
                .map_or((&*word, None), |(name, value)| (name, Some(value.to_owned())));
            let value = || joined.or_else(|| words.next());
            match name {
                "--strip" | "--strip-components" => options.strip = value()?.parse().ok()?,
                "--exclude" => options.excluded.push(value()?),
                "--no-same-owner" => options.drops_owners = true,
                idle if IDLE.split_whitespace().any(|known| known == idle) => {}
                letters
                    if !letters.starts_with("--")
                        && letters.chars().all(|letter| "-azjJxvfpoq".contains(letter)) =>
                {
                    options.letters += letters.trim_start_matches('-');
                }
                _ => return None,
            }
        }
        Some(options)
    }
}

impl ToolOptions {
    pub fn suits_unzip(&self) -> bool {
        self.excluded.is_empty() && self.letters.chars().all(|letter| "joq".contains(letter))
    }

    /// As for tar, a pattern may start at any name of the path, and leaves out all that is under
    /// what it matches.
    pub fn excludes(&self, path: &Path) -> bool {
        let path = path.to_string_lossy();
        let slashes: Vec<_> = path.match_indices('/').map(|(at, _)| at).collect();
        let starts = || [0].into_iter().chain(slashes.iter().map(|at| at + 1));
        self.excluded.iter().any(|pattern| {
            let mut ends = slashes.iter().copied().chain([path.len()]);
            ends.any(|end| {
                starts().any(|start| {
                    start < end && hostctl_data::glob::matches(pattern, &path[start..end])
                })
            })
        })
    }
}
