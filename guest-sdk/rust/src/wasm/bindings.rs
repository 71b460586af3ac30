//! Code generated from the WIT contract.

#![allow(unsafe_code, reason = "the canonical ABI passes raw pointers")]

wit_bindgen::generate!({ path: "../wit", world: "guest" });

pub mod renderer {
    wit_bindgen::generate!({
        path: "../wit",
        world: "renderer-plugin",
        with: {
            "hostctl:plugin/types@1.0.0": super::hostctl::plugin::types,
            "hostctl:plugin/files@1.0.0": super::hostctl::plugin::files,
            "hostctl:plugin/minion@1.0.0": super::hostctl::plugin::minion,
            "hostctl:plugin/services@1.0.0": super::hostctl::plugin::services,
        },
        pub_export_macro: true,
        export_macro_name: "export_renderer_world",
        default_bindings_module: "hostctl_sdk::wasm::bindings::renderer",
    });
}

pub mod pillar {
    wit_bindgen::generate!({
        path: "../wit",
        world: "pillar-plugin",
        with: {
            "hostctl:plugin/types@1.0.0": super::hostctl::plugin::types,
            "hostctl:plugin/files@1.0.0": super::hostctl::plugin::files,
            "hostctl:plugin/minion@1.0.0": super::hostctl::plugin::minion,
            "hostctl:plugin/services@1.0.0": super::hostctl::plugin::services,
        },
        pub_export_macro: true,
        export_macro_name: "export_pillar_world",
        default_bindings_module: "hostctl_sdk::wasm::bindings::pillar",
    });
}
