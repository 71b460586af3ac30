//! Makes the helper as a static program, and compresses it to be embedded.
//!
//! Cargo cannot give one program of a build other flags than the rest. So this script depends on
//! the helper's library, and calls rustc to link that library again, statically. Only where that
//! cannot work, as in a cross build, does it start a second build.

use std::error::Error;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::{env, fs};

use hostctl_store::packed::pack;

type Result<T> = std::result::Result<T, Box<dyn Error>>;

const MAIN: &str = "../helper/src/main.rs";
const STATIC: &str = "-Ctarget-feature=+crt-static";

fn main() -> Result<()> {
    println!("cargo::rerun-if-changed={MAIN}");
    let (output, target) = (PathBuf::from(env::var("OUT_DIR")?), env::var("TARGET")?);
    let helper = match env::var("CARGO_CFG_TARGET_OS")?.as_str() {
        #[cfg(target_os = "linux")]
        "linux"
            if env::var("HOST")? == target
                && let Some(linked) = link(&output)? =>
        {
            linked
        }
        "linux" => build(&output, &target)?,
        // A target is always Linux, so on any other system the operator supplies the helper.
        _ => vec![],
    };
    println!("cargo::rustc-env=HELPER_SHA256={}", hostctl_store::sha256(&helper));
    Ok(fs::write(output.join("helper.xz"), pack(&helper, target.starts_with("x86"))?)?)
}

/// Links the library that Cargo built for this script. Cargo does not say which file that is, and
/// earlier builds leave others, so each result must prove that it has this script's own library.
#[cfg(target_os = "linux")]
fn link(output: &Path) -> Result<Option<Vec<u8>>> {
    let script = env::current_exe()?;
    let folder =
        script.ancestors().nth(3).ok_or("the build script's path is too short")?.join("deps");
    let mut libraries: Vec<_> = folder.read_dir().into_iter().flatten().flatten().collect();
    libraries.retain(|file| {
        let name = file.file_name().to_string_lossy().into_owned();
        name.starts_with("libhostctl_helper-") && name.ends_with(".rlib")
    });
    libraries.sort_by_key(|file| file.metadata().and_then(|file| file.modified()).ok());
    let program = output.join("helper");
    for library in libraries.iter().rev() {
        let linked = Command::new(env::var("RUSTC")?)
            .args([MAIN, STATIC, "--edition=2024", "-Cpanic=abort", "-Cstrip=symbols", "-o"])
            .arg(&program)
            .arg(format!("-Ldependency={}", folder.display()))
            .arg(format!("--extern=hostctl_helper={}", library.path().display()))
            .args(env::var("RUSTC_LINKER").map(|linker| format!("-Clinker={linker}")))
            .status()?;
        if linked.success()
            && Command::new(&program).arg("build-id").output()?.stdout
                == hostctl_helper::build_id().as_bytes()
        {
            return Ok(Some(fs::read(program)?));
        }
    }
    Ok(None)
}

fn build(output: &Path, target: &str) -> Result<Vec<u8>> {
    println!("cargo::warning=the helper needs a second build of its libraries");
    // Above OUT_DIR, so that every profile and Clippy share it.
    let directory = output.ancestors().nth(4).ok_or("OUT_DIR is too shallow")?.join("helper");
    let built = Command::new(env::var("CARGO")?)
        .args(["build", "--package=hostctl-helper", "--profile=helper", "--target", target])
        .arg("--target-dir")
        .arg(&directory)
        .env("CARGO_ENCODED_RUSTFLAGS", STATIC)
        .env_remove("RUSTC_WORKSPACE_WRAPPER")
        .status()?;
    if !built.success() {
        return Err("cannot build the helper; it needs a static C library, such as libc.a".into());
    }
    Ok(fs::read(directory.join(target).join("helper/hostctl-helper"))?)
}
