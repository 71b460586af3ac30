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
        with: { "hostctl:plugin": super::hostctl::plugin },
    });
}

pub mod module {
    wasmtime::component::bindgen!({
        path: "../../guest-sdk/wit",
        world: "module-plugin",
        with: { "hostctl:plugin": super::hostctl::plugin },
    });
}
