//! What a server and its callers say to each other, and the caller that `apply --server` uses.

mod bundle;
mod client;
mod download;
mod messages;

pub use bundle::{Bundle, SHARED_SETTINGS};
pub use client::{Client, ClientError, Connection};
pub use download::{Download, FILE_PIECE, ServerPlugins};
pub use messages::{Data, FailedState, Identity, LastRun, Place, Question, Refusal, Run, Stage};
