//! Has the linker fold identical functions into one, where it can. That makes the program smaller.

use std::error::Error;
use std::path::PathBuf;
use std::process::Command;
use std::{env, fs};

const FOLD: &str = "-Wl,--icf=all";

fn main() -> Result<(), Box<dyn Error>> {
    println!("cargo::rerun-if-changed=build.rs");
    // Which linker rustc uses depends on the target and on who built rustc, so it is tried.
    let probe = PathBuf::from(env::var("OUT_DIR")?).join("probe.rs");
    fs::write(&probe, "fn main() {}")?;
    let linked = Command::new(env::var("RUSTC")?)
        .args(["--target", &env::var("TARGET")?, &format!("-Clink-arg={FOLD}")])
        .args(env::var("RUSTC_LINKER").map(|linker| format!("-Clinker={linker}")))
        .args(env::var("CARGO_ENCODED_RUSTFLAGS")?.split('\x1f').filter(|flag| !flag.is_empty()))
        .arg("-o")
        .args([probe.with_extension(""), probe])
        .output()?;
    if linked.status.success() {
        println!("cargo::rustc-link-arg-bins={FOLD}");
    }
    Ok(())
}
