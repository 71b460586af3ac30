//! Compresses the built-in guests, and compiles to native code those that nearly every render uses,
//! so that such a render never waits for Cranelift.

use std::error::Error;
use std::path::PathBuf;
use std::{env, fs};

use hostctl_engine::Layout;
use hostctl_store::packed::pack;
use wasmtime::Engine;

/// The guests that `src/built_in.rs` marks as `precompiled`.
const PRECOMPILED: [&str; 2] = ["jinja.wasm", "yaml.wasm"];

fn main() -> Result<(), Box<dyn Error>> {
    println!("cargo::rerun-if-changed=guests");
    println!("cargo::rustc-env=TARGET={}", env::var("TARGET")?);
    let output = PathBuf::from(env::var("OUT_DIR")?);
    // Naming the target turns off the detection of this CPU's features.
    let engine =
        Engine::new(hostctl_engine::config(Layout::Guarded).target(&env::var("TARGET")?)?)?;
    for entry in fs::read_dir("guests")? {
        let (path, name) = entry.map(|entry| (entry.path(), entry.file_name()))?;
        if path.extension().is_none_or(|extension| extension != "wasm") {
            continue;
        }
        let wasm = fs::read(path)?;
        let file = |extension| output.join(&name).with_extension(extension);
        fs::write(file("xz"), pack(&wasm, false)?)?;
        fs::write(file("sha256"), hostctl_store::sha256(&wasm))?;
        if PRECOMPILED.iter().any(|wanted| name == *wanted) {
            fs::write(file("native"), engine.precompile_component(&wasm)?)?;
        }
    }
    Ok(())
}
