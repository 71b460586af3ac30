//! hostctl's own plugins, and what each declares that it needs from the host. No other code treats
//! a plugin specially for its name.

use hostctl_store::Kind;

use crate::embedded::{Embedded, embedded};

/// The name under which `plugin build --python` installs the Python plugin.
pub const PYTHON: &str = "py";

/// What the host does for a plugin, or assumes of it. A third party's plugin declares nothing.
#[derive(Clone)]
pub struct Declaration {
    /// The plugin turns text into data, so `--stage text` stops before it.
    pub parses_text: bool,
    /// The plugin's input is YAML, in which the host can find the lines of nested keys.
    pub has_outline: bool,
    /// The plugin reads neither its arguments nor its variables, so one result serves for equal
    /// text.
    pub depends_only_on_text: bool,
    /// The plugin can render a managed file.
    pub is_template_engine: bool,
    /// The plugin gets a state's `context` and `defaults` as one variable, `context`.
    pub takes_context_whole: bool,
    /// Which execution functions the plugin runs. See [`GuestFunctions`].
    pub runs: Option<GuestFunctions>,
    /// Each warning from the plugin is about two list items that were folded into one.
    pub warns_of_folding: bool,
}

/// The execution functions that are run by a plugin.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum GuestFunctions {
    /// The functions that the table places in a guest. The plugin is given the argument `--call`.
    OfTable,
    /// The functions of a root's own Python, and of Salt's. The plugin is a module too, or else it is
    /// of contract 1.1.0, and takes `--call`.
    OfTree,
}

const NOTHING: Declaration = Declaration {
    parses_text: false,
    has_outline: false,
    depends_only_on_text: false,
    is_template_engine: false,
    takes_context_whole: false,
    runs: None,
    warns_of_folding: false,
};

/// One of hostctl's own plugins. These act with the grants of the tree that they render.
pub(crate) struct BuiltIn {
    pub names: &'static [&'static str],
    pub kind: Kind,
    /// The plugin's code, or `None` if it is too large to embed, and is installed as others are.
    pub code: Option<Embedded>,
    pub declaration: Declaration,
}

const fn renderer(
    names: &'static [&'static str],
    code: Option<Embedded>,
    declaration: Declaration,
) -> BuiltIn {
    BuiltIn { names, kind: Kind::Renderer, code, declaration }
}

const fn source(names: &'static [&'static str], code: Embedded) -> BuiltIn {
    BuiltIn { names, kind: Kind::ExtPillar, code: Some(code), declaration: NOTHING }
}

const PARSER: Declaration = Declaration { parses_text: true, ..NOTHING };

const JINJA: Declaration =
    Declaration { is_template_engine: true, runs: Some(GuestFunctions::OfTable), ..NOTHING };
const YAML: Declaration = Declaration {
    parses_text: true,
    has_outline: true,
    depends_only_on_text: true,
    warns_of_folding: true,
    ..NOTHING
};
const PY: Declaration = Declaration {
    parses_text: true,
    is_template_engine: true,
    takes_context_whole: true,
    runs: Some(GuestFunctions::OfTree),
    ..NOTHING
};

pub(crate) static BUILT_IN: [BuiltIn; 17] = [
    renderer(&["gpg"], Some(embedded!("gpg")), NOTHING),
    renderer(&["jinja"], Some(embedded!("jinja", precompiled)), JINJA),
    renderer(&["json"], Some(embedded!("json")), PARSER),
    renderer(&[PYTHON], None, PY),
    renderer(&["toml"], Some(embedded!("toml")), PARSER),
    renderer(&["yaml"], Some(embedded!("yaml", precompiled)), YAML),
    source(&["cmd_json", "cmd_yaml"], embedded!("cmd")),
    source(&["consul"], embedded!("consul")),
    source(&["file_tree"], embedded!("file-tree")),
    source(&["http_json", "http_yaml"], embedded!("http")),
    source(&["netbox"], embedded!("netbox")),
    source(&["reclass"], embedded!("reclass")),
    source(&["saltclass"], embedded!("saltclass")),
    source(&["mysql", "postgres", "sqlite3"], embedded!("sql")),
    source(&["stack"], embedded!("stack")),
    source(&["varstack"], embedded!("varstack")),
    source(&["vault"], embedded!("vault")),
];

/// The renderers that come with Salt, and so with the Python plugin.
static OF_SALT: [(&str, Declaration); 6] = [
    ("mako", Declaration { is_template_engine: true, ..NOTHING }),
    ("msgpack", PARSER),
    ("pydsl", PARSER),
    ("pyobjects", PARSER),
    ("stateconf", PARSER),
    ("yamlex", PARSER),
];

pub(crate) fn find(kind: Kind, name: &str) -> Option<&'static BuiltIn> {
    BUILT_IN.iter().find(|each| each.kind == kind && each.names.contains(&name))
}

/// The name of the renderer that runs these functions.
pub(crate) fn runner_of(functions: GuestFunctions) -> &'static str {
    let found = BUILT_IN.iter().find(|each| each.declaration.runs == Some(functions));
    found.expect("a plugin is declared for each kind of function").names[0]
}

impl Declaration {
    /// What the renderer of this name declares.
    pub fn of_renderer(name: &str) -> &'static Declaration {
        static THIRD_PARTY: Declaration = NOTHING;
        let of_salt = || OF_SALT.iter().find(|(known, _)| *known == name).map(|(_, each)| each);
        let own = find(Kind::Renderer, name).map(|built_in| &built_in.declaration);
        own.or_else(of_salt).unwrap_or(&THIRD_PARTY)
    }
}
