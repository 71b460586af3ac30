//! The bindings that are generated from the plugin contract's WIT.

wasmtime::component::bindgen!({
    path: "../../guest-sdk/wit",
    world: "renderer-plugin",
    imports: { default: trappable },
});

pub mod pillar {
    wasmtime::component::bindgen!({
        path: "../../guest-sdk/wit",
        world: "pillar-plugin",
        with: {
            "hostctl:plugin/commands": super::hostctl::plugin::commands,
            "hostctl:plugin/decryption": super::hostctl::plugin::decryption,
            "hostctl:plugin/files": super::hostctl::plugin::files,
            "hostctl:plugin/functions": super::hostctl::plugin::functions,
            "hostctl:plugin/http": super::hostctl::plugin::http,
            "hostctl:plugin/secrets": super::hostctl::plugin::secrets,
            "hostctl:plugin/sql": super::hostctl::plugin::sql,
            "hostctl:plugin/minion": super::hostctl::plugin::minion,
            "hostctl:plugin/services": super::hostctl::plugin::services,
            "hostctl:plugin/types": super::hostctl::plugin::types,
        },
    });
}
