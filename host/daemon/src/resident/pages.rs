//! Keeps the resident part small. The program is large, and the kernel maps many of its pages around
//! each one that start-up or a job touches.

use rustix::mm::{Advice, madvise};

/// The start and the length of a mapping, if it is a file's code or its first read-only part. The
/// loader writes to neither, so each of their pages is the same as the file's.
fn unchanged(line: &str) -> Option<(usize, usize)> {
    let [span, access, offset, _, inode, ..] = Vec::from_iter(line.split_whitespace())[..] else {
        return None;
    };
    let number = |digits| usize::from_str_radix(digits, 16).ok();
    let (start, end) = span.split_once('-').and_then(|(start, end)| number(start).zip(number(end)))?;
    let is_unchanged = access == "r-xp" || (access == "r--p" && number(offset)? == 0);
    (is_unchanged && inode != "0").then_some((start, end - start))
}

/// Unmaps the pages of the program and its libraries. Those that are needed again come back from the
/// kernel's cache.
#[expect(unsafe_code, reason = "the system call has no safe form")]
pub fn release() {
    let mappings = std::fs::read_to_string("/proc/self/maps").unwrap_or_default();
    for (start, length) in mappings.lines().filter_map(unchanged) {
        // SAFETY: the mapping stays, and a page that is read again has the bytes that it had.
        _ = unsafe { madvise(std::ptr::without_provenance_mut(start), length, Advice::LinuxDontNeed) };
    }
}
