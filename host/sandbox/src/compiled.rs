//! The native code of installed plugins, kept by the digest of their content.

use std::hash::{DefaultHasher, Hash, Hasher};
use std::os::fd::AsRawFd;
use std::time::Duration;

use hostctl_store::Cache;
use wasmtime::component::Component;
use wasmtime::{Engine, Result};

/// Each build of a plugin in Python leaves tens of megabytes.
const KEPT_UNUSED: Duration = Duration::from_hours(30 * 24);

/// Without a cache that is private and writable, each process compiles for itself.
pub fn component(engine: &Engine, wasm: &[u8], sha256: Option<&str>) -> Result<Component> {
    let Some(sha256) = sha256 else { return Component::from_binary(engine, wasm) };
    let mut settings = DefaultHasher::new();
    engine.precompile_compatibility_hash().hash(&mut settings);
    let name = format!("{sha256}-{:016x}", settings.finish());
    let cache = Cache::open("compiled").ok();
    if let Some(file) = cache.as_ref().and_then(|cache| cache.get(&name)) {
        // By way of the descriptor, so that what is loaded is the file that was checked.
        let path = format!("/dev/fd/{}", file.as_raw_fd());
        #[expect(unsafe_code, reason = "wasmtime cannot check precompiled code")]
        // SAFETY: only this user can write the file, and it is only ever replaced whole.
        let loaded = unsafe { Component::deserialize_file(engine, path) };
        if loaded.is_ok() {
            return loaded;
        }
    }
    let component = Component::from_binary(engine, wasm)?;
    if let Some(cache) = cache {
        cache.drop_unused(KEPT_UNUSED);
        _ = cache.put(&name, &component.serialize()?);
    }
    Ok(component)
}
