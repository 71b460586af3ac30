//! Write a hostctl renderer or external pillar in Rust.
//!
//! A plugin is one function and one macro call. It reaches the outside only through [`Host`], so it
//! also builds natively, where a test can pass a host of its own.
//!
//! ```
//! use hostctl_sdk::{Diagnostic, Host, RenderRequest, Rendered};
//!
//! fn shout(request: RenderRequest, _host: &'static dyn Host) -> Result<Rendered, Diagnostic> {
//!     Ok(Rendered::text(request.text()?.to_uppercase()))
//! }
//!
//! hostctl_sdk::export_renderer!(shout);
//! ```

mod host;
mod types;
#[cfg(target_arch = "wasm32")]
#[doc(hidden)]
pub mod wasm;

pub use host::{Host, Source, Table, note_progress};
pub use hostctl_value::{self as value, Map, Value, map};
pub use types::{
    Diagnostic, Document, Limits, Origin, PillarRequest, Place, RenderRequest, Rendered,
};

pub type RenderFn = fn(RenderRequest, &'static dyn Host) -> Result<Rendered, Diagnostic>;
pub type PillarFn = fn(PillarRequest, &'static dyn Host) -> Result<Rendered, Diagnostic>;

/// Makes a [`RenderFn`] the component's renderer.
#[macro_export]
macro_rules! export_renderer {
    ($function:path) => {
        const _: $crate::RenderFn = $function;

        #[cfg(target_arch = "wasm32")]
        const _: () = {
            use $crate::wasm::bindings::renderer::exports::hostctl::plugin::renderer as api;
            struct Plugin;
            impl api::Guest for Plugin {
                fn render(request: api::Request) -> Result<api::Rendered, api::Diagnostic> {
                    $crate::wasm::run_renderer($function, request)
                }
            }
            $crate::wasm::bindings::renderer::export_renderer_world!(Plugin);
        };
    };
}

/// Makes a [`PillarFn`] the component's external pillar.
#[macro_export]
macro_rules! export_pillar {
    ($function:path) => {
        const _: $crate::PillarFn = $function;

        #[cfg(target_arch = "wasm32")]
        const _: () = {
            use $crate::wasm::bindings::pillar::exports::hostctl::plugin::external_pillar as api;
            struct Plugin;
            impl api::Guest for Plugin {
                fn compile(request: api::Request) -> Result<api::Rendered, api::Diagnostic> {
                    $crate::wasm::run_pillar($function, request)
                }
            }
            $crate::wasm::bindings::pillar::export_pillar_world!(Plugin);
        };
    };
}
