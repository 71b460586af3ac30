use std::io;
use std::path::PathBuf;

#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum OpenError {
    #[error("cannot open the directory {}: {cause}", path.display())]
    Unreadable { path: PathBuf, cause: io::Error },
    #[error("{} is both a state root and a pillar root, so every state template could read all \
        pillar; give each its own directory", .0.display())]
    Shared(PathBuf),
    #[error("cannot open the repository {}: {cause}", path.display())]
    Git { path: PathBuf, cause: String },
}

/// Each names the path as it was asked for, and never where a link leads.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum ReadError {
    #[error(
        "'{path}' is outside the {kind} root: a path must be relative and cannot climb out with '..'"
    )]
    Outside { path: String, kind: &'static str },
    #[error(
        "'{path}' is behind a link that does not end inside the {kind} root; `follow_links_into: \
            [DIRECTORY]` in the config allows links to a directory that is in no root"
    )]
    Link { path: String, kind: &'static str },
    #[error("'{0}' is not a regular file")]
    Irregular(String),
    #[error("'{path}' is larger than the limit of {} MiB (limits.file_mb)", limit >> 20)]
    TooLarge { path: String, limit: u64 },
    #[error("the links under '{0}' lead to the same directories too many times over")]
    Tangled(String),
    #[error("cannot read '{path}': {cause}")]
    Io { path: String, cause: io::Error },
}
