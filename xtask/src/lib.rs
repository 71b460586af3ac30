//! The chores that keep the repository sound: rebuilding the committed Wasm guests, and checking
//! that files do not import each other in large circles.

pub mod guests;
#[cfg(test)]
mod imports;
pub mod stamp;

use std::path::{Path, PathBuf};

pub fn workspace() -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).parent().expect("xtask is inside the workspace").into()
}
