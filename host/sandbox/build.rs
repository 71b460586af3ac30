//! Compiles the built-in guests to native code, so that no run waits for Cranelift.

use std::error::Error;
use std::path::PathBuf;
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
            if entry.path().extension().is_some_and(|extension| extension == "wasm") {
                let compiled = engine.precompile_component(&fs::read(entry.path())?)?;
                fs::write(output.join(entry.file_name()).with_extension(extension), compiled)?;
            }
        }
    }
    Ok(())
}
