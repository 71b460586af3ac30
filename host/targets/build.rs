//! Builds the helper as a static program, to be embedded. Cargo cannot give one program of a build
//! other flags than the rest, so this is a build of its own.

use std::error::Error;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::{env, fs};

const SOURCES: [&str; 8] = [
    "Cargo.lock",
    "Cargo.toml",
    "guest-sdk/data",
    "guest-sdk/value",
    "guest-sdk/yaml",
    "host/executor",
    "host/helper",
    "host/machine",
];

fn main() -> Result<(), Box<dyn Error>> {
    SOURCES.iter().for_each(|path| println!("cargo::rerun-if-changed=../../{path}"));
    let (output, target) = (PathBuf::from(env::var("OUT_DIR")?), env::var("TARGET")?);
    // A target is always Linux, so on any other system the operator supplies the helper.
    let helper =
        if env::var("CARGO_CFG_TARGET_OS")? == "linux" { build(&output, &target)? } else { vec![] };
    println!("cargo::rustc-env=HELPER_SHA256={}", hostctl_store::sha256(&helper));
    Ok(fs::write(output.join("helper"), helper)?)
}

fn build(output: &Path, target: &str) -> Result<Vec<u8>, Box<dyn Error>> {
    // Above OUT_DIR, so that every profile and Clippy share it.
    let directory = output.ancestors().nth(4).ok_or("OUT_DIR is too shallow")?.join("helper");
    let built = Command::new(env::var("CARGO")?)
        .args(["build", "--package=hostctl-helper", "--profile=helper", "--target", target])
        .arg("--target-dir")
        .arg(&directory)
        .env("CARGO_ENCODED_RUSTFLAGS", "-Ctarget-feature=+crt-static")
        .env_remove("RUSTC_WORKSPACE_WRAPPER")
        .status()?;
    if !built.success() {
        return Err("cannot build the helper; it needs a static C library, such as libc.a".into());
    }
    Ok(fs::read(directory.join(target).join("helper/hostctl-helper"))?)
}
