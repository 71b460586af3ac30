use std::collections::HashSet;

use hostctl_value::Value;

use crate::Table;

/// One question that a render asked. Asking for something that is missing counts too.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum Read {
    File {
        environment: String,
        path: String,
    },
    Listing {
        environment: String,
        prefix: String,
    },
    /// The empty path is the whole table.
    Lookup {
        table: Table,
        path: Vec<String>,
    },
    /// A host function whose answer depends only on the root and the minion.
    Call {
        name: String,
        arguments: Value,
        keywords: Value,
    },
}

/// Everything that a render's result depends on, besides its request.
#[derive(Clone, Debug, Default)]
pub struct ReadSet {
    pub reads: HashSet<Read>,
    /// Whether it used a probe, a command, the clock or chance, and so cannot be reused.
    pub volatile: bool,
}
