//! Compiles the built-in guests to native code, so that no run waits for Cranelift.

use std::error::Error;
use std::path::{Path, PathBuf};
use std::time::SystemTime;
use std::{env, fs};

use hostctl_engine::Layout;
use wasmtime::Engine;

fn main() -> Result<(), Box<dyn Error>> {
    println!("cargo::rerun-if-changed=guests");
    let output = PathBuf::from(env::var("OUT_DIR")?);
    for (layout, extension) in [(Layout::Guarded, "guarded"), (Layout::Checked, "checked")] {
        // Naming the target turns off the detection of this CPU's features.
        let engine = Engine::new(hostctl_engine::config(layout).target(&env::var("TARGET")?)?)?;
        for entry in fs::read_dir("guests")? {
            let entry = entry?;
            let target = output.join(entry.file_name()).with_extension(extension);
            let inputs = modified(&entry.path()).max(modified(&env::current_exe()?));
            let is_guest = entry.path().extension().is_some_and(|extension| extension == "wasm");
            if is_guest && modified(&target) <= inputs {
                let compiled = engine.precompile_component(&fs::read(entry.path())?)?;
                fs::write(target, compiled)?;
            }
        }
    }
    Ok(())
}

fn modified(file: &Path) -> Option<SystemTime> {
    file.metadata().and_then(|metadata| metadata.modified()).ok()
}
