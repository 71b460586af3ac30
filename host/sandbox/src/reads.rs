//! What a render has read, which decides whether its result can be reused.
use std::sync::Arc;

use hostctl_value::{Value, cbor};

use crate::Table;
use crate::memo::memory_of;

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
    /// A lookup in grains, pillar or opts. The empty path is the whole table.
    Lookup {
        table: Table,
        path: Vec<String>,
    },
    /// The keys under a path of the pillar.
    Outline {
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
    /// The reads, in the order in which they were first made.
    pub reads: Vec<Arc<Read>>,
    /// Whether the render used a probe, a command, the network, the clock or chance, and so cannot
    /// be reused.
    pub volatile: bool,
    /// What the render was given by decryption, or as a secret.
    pub secrets: Vec<String>,
}

impl Read {
    /// The path that was read, if this is a read of the pillar.
    pub fn pillar_path(&self) -> Option<&[String]> {
        match self {
            Read::Lookup { table: Table::Pillar, path } | Read::Outline { path } => Some(path),
            _ => None,
        }
    }

    /// Bytes that no other read has.
    pub(crate) fn encode(&self) -> Vec<u8> {
        let keys = |path: &[String]| path.iter().collect::<Value>();
        cbor::encode(&Value::List(match self {
            Read::File { environment, path } => {
                vec!["file".into(), environment.into(), path.into()]
            }
            Read::Listing { environment, prefix } => {
                vec!["listing".into(), environment.into(), prefix.into()]
            }
            Read::Lookup { table, path } => {
                vec!["lookup".into(), (*table as usize).into(), keys(path)]
            }
            Read::Outline { path } => vec!["outline".into(), keys(path)],
            Read::Call { name, arguments, keywords } => {
                vec!["call".into(), name.into(), arguments.clone(), keywords.clone()]
            }
        }))
    }

    /// Roughly how many bytes the read takes in memory.
    pub(crate) fn size(&self) -> usize {
        size_of::<Read>()
            + match self {
                Read::File { environment, path } | Read::Listing { environment, prefix: path } => {
                    environment.len() + path.len()
                }
                Read::Lookup { path, .. } | Read::Outline { path } => size_of_path(path),
                Read::Call { name, arguments, keywords } => {
                    name.len() + memory_of(arguments) + memory_of(keywords)
                }
            }
    }
}

/// Roughly how many bytes a path of keys takes in memory.
pub fn size_of_path(path: &[String]) -> usize {
    path.iter().map(|key| key.len() + size_of::<String>()).sum()
}
