//! `cargo xtask guests` rebuilds the committed Wasm components; with `--check` it only compares
//! them.

use std::path::{Path, PathBuf};
use std::process::Command;
use std::{env, fs};

use anyhow::{Context, Result, bail, ensure};
use xtask::{GUESTS, STAMP, TOOLCHAIN, source_stamp, workspace};

const TARGET: &str = "wasm32-unknown-unknown";

/// Cargo skips LTO for a crate that is an rlib too, so each of these is built alone, as a cdylib.
const IN_EVERY_RENDER: [&str; 2] = ["hostctl-renderer-jinja", "hostctl-renderer-yaml"];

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
        let module = fs::read(built.join(package.replace('-', "_")).with_extension("wasm"))?;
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

/// Builds every guest and gives the folder that holds the modules.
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
    let rest = GUESTS.iter().filter(|(package, _)| !IN_EVERY_RENDER.contains(package));
    let mut commands = vec![cargo("build")];
    commands[0].args(rest.flat_map(|(package, _)| ["--package", package]));
    for package in IN_EVERY_RENDER {
        let mut command = cargo("rustc");
        command.args(["--package", package, "--crate-type", "cdylib"]);
        commands.push(command);
    }
    for mut command in commands {
        command.args(["--profile", "guest", "--target-dir"]).arg(&target_dir);
        command.env("CARGO_ENCODED_RUSTFLAGS", compiler_flags()?.join("\x1f"));
        ensure!(command.status()?.success(), "the guests do not build");
    }
    Ok(target_dir.join(TARGET).join("guest"))
}

fn compiler_flags() -> Result<Vec<String>> {
    let cargo_home = env::var_os("CARGO_HOME")
        .map(PathBuf::from)
        .or_else(|| Some(env::home_dir()?.join(".cargo")));
    // Panic messages embed the paths of sources, which differ between machines.
    let remap = |from: &Path, to: &str| format!("--remap-path-prefix={}={to}", from.display());
    let mut flags = vec![remap(&workspace(), "hostctl")];
    // With a heap to start from, most renders never grow their memory, which takes a system call.
    flags.extend([
        "-Clink-arg=-zstack-size=2097152".into(),
        "-Clink-arg=--initial-heap=524288".into(),
    ]);
    // A call costs more in Wasm than LLVM thinks: each checks the stack and the deadline. This makes
    // a render 7% faster, and a guest 30% larger.
    flags.push("-Cllvm-args=-inline-threshold=900".into());
    for registry in fs::read_dir(cargo_home.context("no Cargo home")?.join("registry/src"))? {
        flags.push(remap(&registry?.path(), "crates"));
    }
    Ok(flags)
}
