//! `plugin build`: Cargo for a folder with a Cargo.toml, and componentize-py for any other.

use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::{env, fs};

use anyhow::{Context, Result, ensure};
use hostctl_store::Cache;
use include_dir::{Dir, include_dir};

use super::scaffold::{SDK, put, unpack};

const TARGET: &str = "wasm32-unknown-unknown";
static PYTHON_RENDERER: Dir = include_dir!("$CARGO_MANIFEST_DIR/../../renderers/py");

/// Gives the path of the component.
pub fn plugin(folder: &Path) -> Result<PathBuf> {
    ensure!(folder.is_dir(), "there is no folder {}", folder.display());
    let is_python =
        |entry: fs::DirEntry| entry.path().extension().is_some_and(|found| found == "py");
    let is_rust = folder.join("Cargo.toml").exists();
    ensure!(
        is_rust || fs::read_dir(folder)?.flatten().any(is_python),
        "{} has neither a Cargo.toml nor a .py file",
        folder.display()
    );
    let wasm = if is_rust { rust(folder)? } else { python(folder, &[])? };
    let file = super::built_file(folder)?;
    put(&file, wasm).map(|()| file)
}

/// `packages` are pip's requirements, beside Salt or in its place.
pub fn python_renderer(packages: &[String]) -> Result<Vec<u8>> {
    let source = tempfile::tempdir()?;
    unpack(&PYTHON_RENDERER, source.path())?;
    python(source.path(), packages)
}

/// Gives its output. Its errors go straight to the user.
fn run(command: &mut Command) -> Result<String> {
    let program = command.get_program().display().to_string();
    let output = command
        .stderr(Stdio::inherit())
        .output()
        .with_context(|| format!("cannot run {program}"))?;
    ensure!(output.status.success(), "the build failed");
    Ok(String::from_utf8_lossy(&output.stdout).into())
}

fn rust(folder: &Path) -> Result<Vec<u8>> {
    let toolchain = env::var_os("HOSTCTL_GUEST_TOOLCHAIN").map(|path| Path::new(&path).join("bin"));
    let tool = |name| toolchain.clone().unwrap_or_default().join(name);
    let library = run(Command::new(tool("rustc")).current_dir(folder).args([
        "--print=target-libdir",
        "--target",
        TARGET,
    ]))?;
    ensure!(
        Path::new(library.trim()).is_dir(),
        "Rust's {TARGET} target is missing; run `rustup target add {TARGET}`, or set \
            HOSTCTL_GUEST_TOOLCHAIN to the folder of a toolchain that has it"
    );
    let mut cargo = Command::new(tool("cargo"));
    cargo.current_dir(folder).env("RUSTC", tool("rustc"));
    let messages = run(cargo.args([
        "build",
        "--release",
        "--target",
        TARGET,
        "--message-format=json-render-diagnostics",
    ]))?;
    let module = messages.lines().rev().find_map(|line| {
        let message: serde_json::Value = serde_json::from_str(line).ok()?;
        let mut files = message["filenames"].as_array()?.iter().filter_map(|file| file.as_str());
        files.find(|file| file.ends_with(".wasm")).map(PathBuf::from)
    });
    let module = fs::read(module.context("Cargo made no .wasm; the crate-type must be cdylib")?)?;
    wit_component::ComponentEncoder::default().module(&module)?.validate(true).encode()
}

fn python(folder: &Path, packages: &[String]) -> Result<Vec<u8>> {
    let scratch = tempfile::tempdir()?;
    let (sdk, output) = (scratch.path().join("python"), scratch.path().join("plugin.wasm"));
    unpack(&SDK, scratch.path())?;
    let interpreter = python_tools(&sdk.join("requirements.txt"))?;
    run(Command::new(interpreter)
        .args(["-E", "-s", "-B"])
        .arg(sdk.join("build.py"))
        .args(packages.iter().map(|package| format!("--with={package}")))
        .arg("--")
        .arg(folder)
        .arg(&output))?;
    Ok(fs::read(output)?)
}

/// An interpreter with the pinned tools, in a virtual environment that is made on first use.
fn python_tools(requirements: &Path) -> Result<PathBuf> {
    let cache =
        Cache::open(&format!("tools-{:.12}", hostctl_store::sha256(&fs::read(requirements)?)))?;
    let interpreter = cache.path().join("bin/python");
    let lock = fs::File::open(cache.path())?;
    lock.lock()?;
    if cache.get("ready").is_none() || !interpreter.exists() {
        crate::output::say("note", "installing componentize-py with pip; this happens once");
        run(Command::new("python3").args(["-m", "venv", "--clear"]).arg(cache.path()))?;
        let install = [
            "-I",
            "-m",
            "pip",
            "install",
            "--quiet",
            "--disable-pip-version-check",
            "--requirement",
        ];
        run(Command::new(&interpreter).args(install).arg(requirements))?;
        cache.put("ready", b"")?;
    }
    Ok(interpreter)
}
