//! The built-in guests, as they lie in the program. Each is there as compressed Wasm. The two that
//! nearly every render uses are there as native code too, which runs in place, since copying it
//! would cost more than a small site's whole render.

#![expect(unsafe_code, reason = "wasmtime cannot check precompiled code, nor the OS a pointer")]

use std::io;
use std::ptr::NonNull;
use std::sync::atomic::{AtomicBool, Ordering};

use rustix::mm::{MprotectFlags, mprotect};
use wasmtime::component::Component;
use wasmtime::{CustomCodeMemory, Engine, Result};
use wasmtime_internal_jit_icache_coherence as icache;

/// Aligns bytes to the largest page size that Linux uses.
#[repr(C, align(65536))]
pub struct Aligned<Bytes: ?Sized>(pub Bytes);

/// One guest's code, from the build script.
pub struct Embedded {
    pub packed: &'static [u8],
    /// The digest of the Wasm, which names its native code in the cache.
    pub sha256: &'static str,
    /// Native code for [`Layout::Guarded`](hostctl_engine::Layout::Guarded).
    pub precompiled: Option<&'static Aligned<[u8]>>,
    /// Whether the code has been loaded in place. wasmtime lets only one component own an address,
    /// so any later load is a copy.
    pub is_taken: AtomicBool,
}

macro_rules! embedded {
    ($name:literal) => {
        embedded!($name, @ None)
    };
    ($name:literal, precompiled) => {
        embedded!($name, @ Some({
            use $crate::embedded::Aligned;
            static CODE: &Aligned<[u8]> =
                &Aligned(*include_bytes!(concat!(env!("OUT_DIR"), "/", $name, ".native")));
            CODE
        }))
    };
    ($name:literal, @ $precompiled:expr) => {
        Embedded {
            packed: include_bytes!(concat!(env!("OUT_DIR"), "/", $name, ".xz")),
            sha256: include_str!(concat!(env!("OUT_DIR"), "/", $name, ".sha256")),
            precompiled: $precompiled,
            is_taken: std::sync::atomic::AtomicBool::new(false),
        }
    };
}
pub(crate) use embedded;

impl Embedded {
    pub fn wasm(&self) -> io::Result<Vec<u8>> {
        hostctl_store::packed::unpack(self.packed)
    }

    /// The native code, if there is any. `engine` must have the guarded layout and [`CodeInPlace`].
    pub fn load_precompiled(&self, engine: &Engine) -> Option<Result<Component>> {
        let code = &self.precompiled?.0;
        // SAFETY: the build script made these bytes with this wasmtime, and they never change.
        Some(unsafe {
            if self.is_taken.swap(true, Ordering::Relaxed) {
                Component::deserialize(engine, code)
            } else {
                Component::deserialize_raw(engine, NonNull::from(code))
            }
        })
    }
}

/// Lets wasmtime make code executable in memory that it did not map itself.
pub struct CodeInPlace;

impl CustomCodeMemory for CodeInPlace {
    fn required_alignment(&self) -> usize {
        rustix::param::page_size()
    }

    /// Makes the code executable. On arm64, a core may still hold the instructions that were at
    /// these addresses before, so this takes the steps that wasmtime takes for its own mappings, in
    /// the same order.
    fn publish_executable(&self, start: *const u8, length: usize) -> Result<()> {
        // SAFETY: wasmtime passes whole pages that hold only code, to which nothing writes.
        unsafe {
            icache::clear_cache(start.cast(), length)?;
            mprotect(start.cast_mut().cast(), length, MprotectFlags::READ | MprotectFlags::EXEC)?;
        }
        Ok(icache::pipeline_flush_mt()?)
    }

    /// Does nothing: built-in code may be in use by another engine, and any other is about to be
    /// unmapped.
    fn unpublish_executable(&self, _start: *const u8, _length: usize) -> Result<()> {
        Ok(())
    }
}
