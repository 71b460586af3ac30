//! Which Wasm components are committed, and how they are built.

/// Another compiler gives other bytes, so the committed components have exactly one.
pub const TOOLCHAIN: &str = "1.96.0";

/// Each guest's package, and where its component is committed.
pub const GUESTS: &[(&str, &str)] = &[
    ("hostctl-renderer-gpg", "host/sandbox/guests/gpg.wasm"),
    ("hostctl-renderer-jinja", "host/sandbox/guests/jinja.wasm"),
    ("hostctl-renderer-json", "host/sandbox/guests/json.wasm"),
    ("hostctl-renderer-toml", "host/sandbox/guests/toml.wasm"),
    ("hostctl-renderer-yaml", "host/sandbox/guests/yaml.wasm"),
    ("hostctl-pillar-cmd", "host/sandbox/guests/cmd.wasm"),
    ("hostctl-pillar-consul", "host/sandbox/guests/consul.wasm"),
    ("hostctl-pillar-file-tree", "host/sandbox/guests/file-tree.wasm"),
    ("hostctl-pillar-http", "host/sandbox/guests/http.wasm"),
    ("hostctl-pillar-netbox", "host/sandbox/guests/netbox.wasm"),
    ("hostctl-pillar-reclass", "host/sandbox/guests/reclass.wasm"),
    ("hostctl-pillar-saltclass", "host/sandbox/guests/saltclass.wasm"),
    ("hostctl-pillar-sql", "host/sandbox/guests/sql.wasm"),
    ("hostctl-pillar-varstack", "host/sandbox/guests/varstack.wasm"),
    ("hostctl-pillar-vault", "host/sandbox/guests/vault.wasm"),
    ("hostctl-pillar-stack", "host/sandbox/guests/stack.wasm"),
    ("hostctl-test-courier", "tests/guests/courier.wasm"),
    ("hostctl-test-guest", "tests/guests/probe.wasm"),
];

pub const TARGET: &str = "wasm32-unknown-unknown";

/// The guests that are built for speed. The others are built for size.
pub const IN_EVERY_RENDER: [&str; 2] = ["hostctl-renderer-jinja", "hostctl-renderer-yaml"];

/// The compiler's flags for every guest. With a heap to start from, most renders never grow their
/// memory, which takes a system call.
pub const FLAGS: [&str; 2] =
    ["-Clink-arg=-zstack-size=2097152", "-Clink-arg=--initial-heap=524288"];

/// The further flag for [`IN_EVERY_RENDER`]. A call costs more in Wasm than LLVM thinks, since each
/// checks the stack and the deadline. This makes a render 7% faster, and a guest 30% larger.
pub const FOR_SPEED: &str = "-Cllvm-args=-inline-threshold=900";
