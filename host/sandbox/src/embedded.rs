//! The built-in guests' native code, which runs where it lies in the program. Copying it would
//! cost more than a small site's whole render.

#![expect(unsafe_code, reason = "wasmtime cannot check precompiled code, nor the OS a pointer")]

use std::ptr::NonNull;

use hostctl_engine::Layout;
use rustix::mm::{MprotectFlags, mprotect};
use wasmtime::component::Component;
use wasmtime::{CustomCodeMemory, Engine, Result};

use crate::plugins::Role;

/// To the largest page size that Linux uses.
#[repr(C, align(65536))]
struct Aligned<Bytes: ?Sized>(Bytes);

pub struct BuiltIn {
    pub name: &'static str,
    pub role: Role,
    guarded: &'static Aligned<[u8]>,
    checked: &'static Aligned<[u8]>,
}

macro_rules! built_in {
    ($name:literal, $role:ident) => {
        BuiltIn {
            name: $name,
            role: Role::$role,
            guarded: &Aligned(*include_bytes!(concat!(env!("OUT_DIR"), "/", $name, ".guarded"))),
            checked: &Aligned(*include_bytes!(concat!(env!("OUT_DIR"), "/", $name, ".checked"))),
        }
    };
}

pub static BUILT_IN: [BuiltIn; 5] = [
    built_in!("jinja", Renderer),
    built_in!("json", Renderer),
    built_in!("toml", Renderer),
    built_in!("yaml", Renderer),
    built_in!("stack", ExternalPillar),
];

impl BuiltIn {
    /// `engine` must have been set up with `layout` and [`CodeInPlace`].
    pub fn load(&self, engine: &Engine, layout: Layout) -> Result<Component> {
        let code = if layout == Layout::Guarded { self.guarded } else { self.checked };
        // SAFETY: the build script made these bytes with this wasmtime, and they never change.
        unsafe { Component::deserialize_raw(engine, NonNull::from(&code.0)) }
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
