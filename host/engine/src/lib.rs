//! How wasmtime is set up. Code compiled under one configuration loads only under the same one, so
//! the sandbox and its build script both take theirs from here.

use wasmtime::{Config, WasmFeatures};

/// The native stack that one guest may use.
pub const GUEST_STACK: usize = 4 << 20;

/// How a guest's memory is kept apart from the host's.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Layout {
    /// Each memory reserves 4 GiB of address space, so that its code needs no bounds checks.
    Guarded,
    /// Bounds checks and no reservation, for a process whose address space is limited.
    Checked,
}

pub fn config(layout: Layout) -> Config {
    let mut config = Config::new();
    config.wasm_features(WasmFeatures::all(), false);
    config.wasm_features(WasmFeatures::WASM2.difference(WasmFeatures::GC_TYPES), true);
    // CPython's shared libraries are placed with arithmetic in constant expressions.
    config.wasm_features(WasmFeatures::COMPONENT_MODEL | WasmFeatures::EXTENDED_CONST, true);
    config.epoch_interruption(true);
    // The snapshot of Python with Salt is mapped into an instance, and not copied.
    config.memory_guaranteed_dense_image_size(192 << 20);
    config.max_wasm_stack(GUEST_STACK).async_stack_size(2 * GUEST_STACK);
    // No backtrace is ever shown, and these tables would only slow loading.
    config.wasm_backtrace_max_frames(None).native_unwind_info(false).generate_address_map(false);
    config.debug_symbols(false);
    if layout == Layout::Checked {
        config
            .memory_reservation(0)
            .memory_reservation_for_growth(16 << 20)
            .memory_guard_size(64 << 10);
    }
    config
}
