//! Write a hostctl renderer, external pillar or module in Rust.
//!
//! A plugin is one function with serde types, and one macro call: [`ext_pillar!`] or [`renderer!`].
//! [`module!`] takes several: state functions, execution functions and grains.
//!
//! ```
//! use hostctl_sdk::{Minion, Result, sql};
//!
//! #[derive(serde::Deserialize)]
//! struct Config {
//!     connection: String,
//! }
//!
//! #[derive(serde::Deserialize, serde::Serialize)]
//! struct Facts {
//!     role: String,
//! }
//!
//! fn facts(minion: Minion, config: Config) -> Result<Facts> {
//!     let statement = "SELECT role FROM machines WHERE name = ?";
//!     let rows = sql::query(&config.connection, statement, &[minion.id().into()])?;
//!     Ok(rows.parse()?.pop().ok_or("the database does not know this minion")?)
//! }
//!
//! hostctl_sdk::ext_pillar!(facts);
//! ```
//!
//! [`export_pillar!`] and [`export_renderer!`] give the whole contract: warnings, source positions,
//! bytes and keys that are not strings.

mod capabilities;
mod host;
pub mod http;
pub mod module;
#[cfg(not(target_arch = "wasm32"))]
mod native;
pub mod sql;
pub mod system;
#[doc(hidden)]
pub mod typed;
mod types;
#[cfg(target_arch = "wasm32")]
#[doc(hidden)]
pub mod wasm;

pub use capabilities::{decrypt, run_command, secret};
pub use host::{EntryKind, Host, Source, Table, note_progress};
pub use hostctl_value::{self as value, Map, Value, map};
#[cfg(not(target_arch = "wasm32"))]
use native as imports;
pub use typed::Minion;
pub use types::{
    Diagnostic, Document, Limits, Origin, PillarRequest, Place, RenderRequest, Rendered,
};
#[cfg(target_arch = "wasm32")]
use wasm::capabilities as imports;

/// The result of a plugin's function. A `&str` or a `String` converts into its error.
pub type Result<T, E = Diagnostic> = std::result::Result<T, E>;
/// A renderer that is given the whole request, for [`export_renderer!`].
pub type RenderFn = fn(RenderRequest, &'static dyn Host) -> Result<Rendered, Diagnostic>;
/// An external pillar that is given the whole request, for [`export_pillar!`].
pub type PillarFn = fn(PillarRequest, &'static dyn Host) -> Result<Rendered, Diagnostic>;

/// Makes `fn(Minion, Config) -> Result<Data>` the component's external pillar. `Config` is what
/// follows the plugin's name in `ext_pillar`.
#[macro_export]
macro_rules! ext_pillar {
    ($function:path) => {
        fn __hostctl_compile(
            request: $crate::PillarRequest,
            host: &'static dyn $crate::Host,
        ) -> $crate::Result<$crate::Rendered> {
            $crate::typed::compile($function, request, host)
        }
        $crate::export_pillar!(__hostctl_compile);
    };
}

/// Makes `fn(Minion, Input) -> Result<Output>` the component's renderer. Either may be a `String`
/// or data.
#[macro_export]
macro_rules! renderer {
    ($function:path) => {
        fn __hostctl_render(
            request: $crate::RenderRequest,
            host: &'static dyn $crate::Host,
        ) -> $crate::Result<$crate::Rendered> {
            $crate::typed::render($function, request, host)
        }
        $crate::export_renderer!(__hostctl_render);
    };
}

/// Makes a [`Module`](module::Module) the component's export. The plugin's name is the module's.
///
/// ```
/// use hostctl_sdk::module::{Module, Outcome, Run};
///
/// #[derive(serde::Deserialize)]
/// struct Arguments {
///     name: String,
/// }
///
/// fn checked(_: Run, arguments: Arguments) -> hostctl_sdk::Result<Outcome> {
///     Ok(Outcome::unchanged(format!("{} is fine", arguments.name)))
/// }
///
/// hostctl_sdk::module!(Module::default().state("checked", checked));
/// ```
#[macro_export]
macro_rules! module {
    ($module:expr) => {
        const _: fn() -> $crate::module::Module = || $module;

        #[cfg(target_arch = "wasm32")]
        const _: () = {
            use $crate::wasm::bindings::module::exports::hostctl::plugin::module as api;
            use $crate::wasm::module as glue;
            struct Plugin;
            impl api::Guest for Plugin {
                fn describe(
                    request: api::Request,
                ) -> ::core::result::Result<api::Description, api::Failure> {
                    glue::describe($module, request)
                }

                fn call(request: api::Request) -> ::core::result::Result<api::Reply, api::Failure> {
                    glue::call($module, request)
                }

                fn grains(_: api::Data) -> ::core::result::Result<api::Reply, api::Failure> {
                    glue::grains($module)
                }
            }
            $crate::wasm::bindings::module::export_module_world!(Plugin);
        };
    };
}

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
