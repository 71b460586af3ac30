//! Code generated from the WIT contract. `wit` is a link, so that a package has its own copy.

#![allow(unsafe_code, reason = "the canonical ABI passes raw pointers")]

wit_bindgen::generate!({ path: "wit", world: "guest" });

pub mod renderer {
    wit_bindgen::generate!({
        path: "wit",
        world: "renderer-plugin",
        with: {
            "hostctl:plugin/builtins@1.3.0": super::hostctl::plugin::builtins,
            "hostctl:plugin/commands@1.3.0": super::hostctl::plugin::commands,
            "hostctl:plugin/decryption@1.3.0": super::hostctl::plugin::decryption,
            "hostctl:plugin/files@1.3.0": super::hostctl::plugin::files,
            "hostctl:plugin/functions@1.3.0": super::hostctl::plugin::functions,
            "hostctl:plugin/http@1.3.0": super::hostctl::plugin::http,
            "hostctl:plugin/minion@1.3.0": super::hostctl::plugin::minion,
            "hostctl:plugin/secrets@1.3.0": super::hostctl::plugin::secrets,
            "hostctl:plugin/services@1.3.0": super::hostctl::plugin::services,
            "hostctl:plugin/sql@1.3.0": super::hostctl::plugin::sql,
            "hostctl:plugin/system@1.3.0": super::hostctl::plugin::system,
            "hostctl:plugin/types@1.3.0": super::hostctl::plugin::types,
        },
        pub_export_macro: true,
        export_macro_name: "export_renderer_world",
        default_bindings_module: "hostctl_sdk::wasm::bindings::renderer",
    });
}

pub mod pillar {
    wit_bindgen::generate!({
        path: "wit",
        world: "pillar-plugin",
        with: {
            "hostctl:plugin/builtins@1.3.0": super::hostctl::plugin::builtins,
            "hostctl:plugin/commands@1.3.0": super::hostctl::plugin::commands,
            "hostctl:plugin/decryption@1.3.0": super::hostctl::plugin::decryption,
            "hostctl:plugin/files@1.3.0": super::hostctl::plugin::files,
            "hostctl:plugin/functions@1.3.0": super::hostctl::plugin::functions,
            "hostctl:plugin/http@1.3.0": super::hostctl::plugin::http,
            "hostctl:plugin/minion@1.3.0": super::hostctl::plugin::minion,
            "hostctl:plugin/secrets@1.3.0": super::hostctl::plugin::secrets,
            "hostctl:plugin/services@1.3.0": super::hostctl::plugin::services,
            "hostctl:plugin/sql@1.3.0": super::hostctl::plugin::sql,
            "hostctl:plugin/system@1.3.0": super::hostctl::plugin::system,
            "hostctl:plugin/types@1.3.0": super::hostctl::plugin::types,
        },
        pub_export_macro: true,
        export_macro_name: "export_pillar_world",
        default_bindings_module: "hostctl_sdk::wasm::bindings::pillar",
    });
}

pub mod module {
    wit_bindgen::generate!({
        path: "wit",
        world: "module-plugin",
        with: {
            "hostctl:plugin/builtins@1.3.0": super::hostctl::plugin::builtins,
            "hostctl:plugin/commands@1.3.0": super::hostctl::plugin::commands,
            "hostctl:plugin/decryption@1.3.0": super::hostctl::plugin::decryption,
            "hostctl:plugin/files@1.3.0": super::hostctl::plugin::files,
            "hostctl:plugin/functions@1.3.0": super::hostctl::plugin::functions,
            "hostctl:plugin/http@1.3.0": super::hostctl::plugin::http,
            "hostctl:plugin/minion@1.3.0": super::hostctl::plugin::minion,
            "hostctl:plugin/secrets@1.3.0": super::hostctl::plugin::secrets,
            "hostctl:plugin/services@1.3.0": super::hostctl::plugin::services,
            "hostctl:plugin/sql@1.3.0": super::hostctl::plugin::sql,
            "hostctl:plugin/system@1.3.0": super::hostctl::plugin::system,
            "hostctl:plugin/types@1.3.0": super::hostctl::plugin::types,
        },
        pub_export_macro: true,
        export_macro_name: "export_module_world",
        default_bindings_module: "hostctl_sdk::wasm::bindings::module",
    });
}
