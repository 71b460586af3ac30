//! The built-in guests' native code, which runs where it lies in the program. Copying it would
//! cost more than a small site's whole render.

#![expect(unsafe_code, reason = "wasmtime cannot check precompiled code, nor the OS a pointer")]

use std::ptr::NonNull;
use std::sync::atomic::{AtomicBool, Ordering};

use hostctl_engine::Layout;
use hostctl_store::Kind;
use rustix::mm::{MprotectFlags, mprotect};
use wasmtime::component::Component;
use wasmtime::{CustomCodeMemory, Engine, Result};

/// To the largest page size that Linux uses.
#[repr(C, align(65536))]
struct Aligned<Bytes: ?Sized>(Bytes);

pub struct BuiltIn {
    pub names: &'static [&'static str],
    pub kind: Kind,
    guarded: &'static Aligned<[u8]>,
    checked: &'static Aligned<[u8]>,
    /// wasmtime lets only one component own an address, so any later load is a copy.
    is_taken: AtomicBool,
}

macro_rules! built_in {
    ($name:literal, $kind:ident, $names:expr) => {
        BuiltIn {
            names: &$names,
            kind: Kind::$kind,
            guarded: &Aligned(*include_bytes!(concat!(env!("OUT_DIR"), "/", $name, ".guarded"))),
            checked: &Aligned(*include_bytes!(concat!(env!("OUT_DIR"), "/", $name, ".checked"))),
            is_taken: AtomicBool::new(false),
        }
    };
}

pub static BUILT_IN: [BuiltIn; 15] = [
    built_in!("gpg", Renderer, ["gpg"]),
    built_in!("jinja", Renderer, ["jinja"]),
    built_in!("json", Renderer, ["json"]),
    built_in!("toml", Renderer, ["toml"]),
    built_in!("yaml", Renderer, ["yaml"]),
    built_in!("cmd", ExtPillar, ["cmd_json", "cmd_yaml"]),
    built_in!("consul", ExtPillar, ["consul"]),
    built_in!("file-tree", ExtPillar, ["file_tree"]),
    built_in!("http", ExtPillar, ["http_json", "http_yaml"]),
    built_in!("netbox", ExtPillar, ["netbox"]),
    built_in!("reclass", ExtPillar, ["reclass"]),
    built_in!("saltclass", ExtPillar, ["saltclass"]),
    built_in!("sql", ExtPillar, ["mysql", "postgres", "sqlite3"]),
    built_in!("stack", ExtPillar, ["stack"]),
    built_in!("vault", ExtPillar, ["vault"]),
];

impl BuiltIn {
    /// `engine` must have been set up with `layout` and [`CodeInPlace`].
    pub fn load(&self, engine: &Engine, layout: Layout) -> Result<Component> {
        let code = if layout == Layout::Guarded { self.guarded } else { self.checked };
        // SAFETY: the build script made these bytes with this wasmtime, and they never change.
        unsafe {
            if self.is_taken.swap(true, Ordering::Relaxed) {
                Component::deserialize(engine, &code.0)
            } else {
                Component::deserialize_raw(engine, NonNull::from(&code.0))
            }
        }
    }
}

/// Lets wasmtime make code executable in memory that it did not map itself.
pub struct CodeInPlace;

impl CustomCodeMemory for CodeInPlace {
    fn required_alignment(&self) -> usize {
        rustix::param::page_size()
    }

    fn publish_executable(&self, start: *const u8, length: usize) -> Result<()> {
        // SAFETY: wasmtime passes whole pages that hold only code, to which nothing writes.
        Ok(unsafe {
            mprotect(start.cast_mut().cast(), length, MprotectFlags::READ | MprotectFlags::EXEC)
        }?)
    }

    /// Built-in code may be in use by another engine, and any other is about to be unmapped.
    fn unpublish_executable(&self, _start: *const u8, _length: usize) -> Result<()> {
        Ok(())
    }
}
