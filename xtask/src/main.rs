//! `cargo xtask guests` rebuilds the committed Wasm components; with `--check` it only compares
//! them.

use std::path::{Path, PathBuf};
use std::process::Command;
use std::{env, fs};

use anyhow::{Context, Result, bail, ensure};
use xtask::guests::{FLAGS, FOR_SPEED, GUESTS, IN_EVERY_RENDER, TARGET, TOOLCHAIN};
use xtask::stamp::{STAMP, source_stamp};
use xtask::workspace;

fn main() -> Result<()> {
    let arguments: Vec<String> = env::args().skip(1).collect();
    let check = match arguments.iter().map(String::as_str).collect::<Vec<_>>()[..] {
        ["guests"] => false,
        ["guests", "--check"] => true,
        _ => bail!("usage: cargo xtask guests [--check]"),
    };
    let built = build()?;
    let mut outputs = vec![(STAMP, source_stamp()?.into_bytes())];
    for &(package, committed) in GUESTS {
        let folder = built.join(profile_of(package)).join(TARGET).join(profile_of(package));
        let module = fs::read(folder.join(package.replace('-', "_")).with_extension("wasm"))?;
        outputs.push((
            committed,
            wit_component::ComponentEncoder::default().module(&module)?.validate(true).encode()?,
        ));
    }
    for (committed, bytes) in outputs {
        let path = workspace().join(committed);
        if fs::read(&path).is_ok_and(|old| old == bytes) {
            continue;
        }
        ensure!(!check, "{committed} is not what its sources build; run `cargo xtask guests`");
        fs::write(&path, bytes).with_context(|| format!("cannot write {committed}"))?;
    }
    Ok(())
}

fn profile_of(package: &str) -> &'static str {
    if IN_EVERY_RENDER.contains(&package) { "guest" } else { "small-guest" }
}

/// Builds every guest, and gives the folder that has a target directory for each profile.
fn build() -> Result<PathBuf> {
    let tools = PathBuf::from(env::var_os("HOSTCTL_GUEST_TOOLCHAIN").with_context(|| {
        format!(
            "set HOSTCTL_GUEST_TOOLCHAIN to a folder with Rust {TOOLCHAIN} and its {TARGET} \
            target (docs/development.md)"
        )
    })?)
    .join("bin");
    let version = Command::new(tools.join("rustc"))
        .arg("--version")
        .output()
        .context("cannot run the guest toolchain")?;
    ensure!(
        String::from_utf8_lossy(&version.stdout).contains(TOOLCHAIN),
        "the guest toolchain is not Rust {TOOLCHAIN}"
    );

    let target_dir = env::var_os("CARGO_TARGET_DIR")
        .map_or_else(|| workspace().join("target"), PathBuf::from)
        .join("guests");
    let cargo = |subcommand: &str| {
        let mut command = Command::new(tools.join("cargo"));
        command.current_dir(workspace()).env("RUSTC", tools.join("rustc"));
        command.args([subcommand, "--locked", "--target", TARGET]);
        command
    };
    ensure!(cargo("fetch").status()?.success(), "cannot fetch the guests' dependencies");
    let run = |mut command: Command, profile: &str, more_flags: &[&str]| {
        let mut flags = compiler_flags()?;
        flags.extend(more_flags.iter().map(ToString::to_string));
        command.args(["--profile", profile, "--target-dir"]).arg(target_dir.join(profile));
        ensure!(
            command.env("CARGO_ENCODED_RUSTFLAGS", flags.join("\x1f")).status()?.success(),
            "the guests do not build"
        );
        Ok(())
    };
    let mut small = cargo("build");
    let rest = GUESTS.iter().filter(|(package, _)| !IN_EVERY_RENDER.contains(package));
    small.args(rest.flat_map(|(package, _)| ["--package", package]));
    run(small, "small-guest", &[])?;
    // Cargo skips LTO for a crate that is an rlib too, so each of these is built alone, as a cdylib.
    for package in IN_EVERY_RENDER {
        let mut command = cargo("rustc");
        command.args(["--package", package, "--crate-type", "cdylib"]);
        run(command, "guest", &[FOR_SPEED])?;
    }
    Ok(target_dir)
}

fn compiler_flags() -> Result<Vec<String>> {
    let cargo_home = env::var_os("CARGO_HOME")
        .map(PathBuf::from)
        .or_else(|| Some(env::home_dir()?.join(".cargo")));
    // Panic messages embed the paths of sources, which differ between machines.
    let remap = |from: &Path, to: &str| format!("--remap-path-prefix={}={to}", from.display());
    let mut flags = vec![remap(&workspace(), "hostctl")];
    flags.extend(FLAGS.map(String::from));
    for registry in fs::read_dir(cargo_home.context("no Cargo home")?.join("registry/src"))? {
        flags.push(remap(&registry?.path(), "crates"));
    }
    Ok(flags)
}
