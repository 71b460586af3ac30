//! What a server and its callers say to each other, and the callers that `apply --server` and an
//! operator's commands use.

mod bundle;
mod client;
mod download;
mod file_cache;
mod messages;
mod operations;
mod operator;
mod runners;
mod words;

pub use bundle::{Bundle, SHARED_SETTINGS};
pub use client::{Client, ClientError, Connection};
pub use download::{Download, FILE_PIECE, ServerPlugins};
pub use file_cache::FileCache;
pub use messages::{Data, FailedState, Identity, LastRun, Place, Question, Refusal, Run, Stage};
pub use operations::{
    Datum, Event, HistoryEntry, HistoryFilter, Invocation, JobDetail, Key, KeyAction, KeyChange,
    KeyList, KeyState, NewJob, Outcome, Permit, Published, Return,
};
pub use operator::{Lines, Operator, SENDER_HEADER, TENANT_HEADER};
pub use runners::RUNNERS;
pub use words::{keyword_argument, parse_arguments};
