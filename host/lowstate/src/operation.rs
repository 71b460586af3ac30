//! What a plugin asks of a machine. `guest-sdk/wit/plugin.wit` describes each operation.

use std::io;
use std::time::Duration;

use minicbor::bytes::ByteVec;
use minicbor::{Decode, Encode};

/// A path, an argument or a file's content.
pub type Bytes = ByteVec;

/// An open file, pipe or socket, or a child process.
pub type Handle = u32;

/// The file that an operation is about.
#[derive(Debug, Encode, Decode)]
pub enum Subject {
    #[n(0)]
    Path(#[n(0)] Bytes),
    /// A path whose last name is not followed.
    #[n(1)]
    Link(#[n(0)] Bytes),
    #[n(2)]
    Open(#[n(0)] Handle),
}

/// How a file is opened.
#[derive(Debug, Encode, Decode)]
pub struct OpenOptions {
    #[n(0)]
    pub reads: bool,
    #[n(1)]
    pub writes: bool,
    #[n(2)]
    pub appends: bool,
    #[n(3)]
    pub creates: bool,
    #[n(4)]
    pub is_exclusive: bool,
    #[n(5)]
    pub truncates: bool,
    #[n(6)]
    pub follows_links: bool,
    #[n(7)]
    pub mode: u32,
}

/// A program to start.
#[derive(Debug, Encode, Decode)]
pub struct Spawn {
    #[n(0)]
    pub program: Bytes,
    #[n(1)]
    pub arguments: Vec<Bytes>,
    #[n(2)]
    pub environment: Option<Vec<(Bytes, Bytes)>>,
    #[n(3)]
    pub directory: Option<Bytes>,
    /// Its standard input, output and error.
    #[n(4)]
    pub streams: [Option<Handle>; 3],
    #[n(5)]
    pub uid: Option<u32>,
    #[n(6)]
    pub gid: Option<u32>,
    #[n(7)]
    pub groups: Option<Vec<u32>>,
    #[n(8)]
    pub umask: Option<u32>,
}

/// Where a socket leads.
#[derive(Debug, Encode, Decode)]
pub enum Address {
    #[n(0)]
    Tcp(#[n(0)] String, #[n(1)] u16),
    #[n(1)]
    Udp(#[n(0)] String, #[n(1)] u16),
    #[n(2)]
    Unix(#[n(0)] Bytes),
}

/// An HTTP request that a machine is to send.
#[derive(Clone, Debug, Encode, Decode)]
pub struct Fetch {
    #[n(0)]
    pub method: String,
    #[n(1)]
    pub url: String,
    #[n(2)]
    pub headers: Vec<(String, String)>,
    #[n(3)]
    pub body: Bytes,
    #[n(4)]
    pub checks_certificate: bool,
    #[n(5)]
    pub ca_file: Option<Bytes>,
    #[n(6)]
    pub timeout: Option<Duration>,
}

/// One call of the contract's `system`. Its answer is a value, in which a record or a tuple is a
/// list in the contract's order.
#[derive(Debug, Encode, Decode)]
#[rustfmt::skip]
pub enum Operation {
    #[n(0)] Status(#[n(0)] Subject),
    #[n(1)] NamesIn(#[n(0)] Bytes),
    #[n(2)] ReadLink(#[n(0)] Bytes),
    #[n(3)] Access { #[n(0)] path: Bytes, #[n(1)] rights: u32 },
    #[n(4)] Space(#[n(0)] Bytes),
    #[n(5)] Identity,
    #[n(6)] Accounts { #[n(0)] database: String, #[n(1)] key: Option<String> },
    #[n(7)] Variables,
    #[n(8)] SetVariable { #[n(0)] name: Bytes, #[n(1)] value: Option<Bytes> },
    #[n(9)] Open { #[n(0)] path: Bytes, #[n(1)] options: OpenOptions },
    #[n(10)] Pipe,
    #[n(11)] Read { #[n(0)] source: Handle, #[n(1)] most: u32 },
    #[n(12)] Write { #[n(0)] sink: Handle, #[n(1)] content: Bytes },
    #[n(13)] Seek { #[n(0)] file: Handle, #[n(1)] offset: i64, #[n(2)] whence: u8 },
    #[n(14)] SetLength { #[n(0)] file: Handle, #[n(1)] length: u64 },
    #[n(15)] Sync(#[n(0)] Handle),
    #[n(16)] Lock { #[n(0)] file: Handle, #[n(1)] operation: u8 },
    #[n(17)] Close(#[n(0)] Handle),
    #[n(18)] Poll { #[n(0)] handles: Vec<(Handle, bool)>, #[n(1)] timeout: Option<Duration> },
    #[n(19)] MakeDirectory { #[n(0)] path: Bytes, #[n(1)] mode: u32 },
    #[n(20)] MakeNode { #[n(0)] path: Bytes, #[n(1)] mode: u32, #[n(2)] device: u64 },
    #[n(21)] MakeLink { #[n(0)] target: Bytes, #[n(1)] path: Bytes, #[n(2)] is_symbolic: bool },
    #[n(22)] Remove { #[n(0)] path: Bytes, #[n(1)] is_directory: bool },
    #[n(23)] Rename { #[n(0)] old: Bytes, #[n(1)] new: Bytes },
    #[n(24)] SetMode { #[n(0)] subject: Subject, #[n(1)] mode: u32 },
    #[n(25)] SetOwner { #[n(0)] subject: Subject, #[n(1)] uid: Option<u32>, #[n(2)] gid: Option<u32> },
    #[n(26)] SetTimes { #[n(0)] subject: Subject, #[n(1)] accessed: i64, #[n(2)] modified: i64 },
    #[n(27)] Spawn(#[n(0)] Box<Spawn>),
    #[n(28)] Wait { #[n(0)] child: Handle, #[n(1)] timeout: Option<Duration> },
    #[n(29)] Signal { #[n(0)] pid: i32, #[n(1)] number: i32 },
    #[n(30)] Connect { #[n(0)] address: Address, #[n(1)] timeout: Option<Duration> },
    #[n(31)] LocalAddress(#[n(0)] Handle),
    #[n(32)] ShutDown(#[n(0)] Handle),
    #[n(33)] Resolve(#[n(0)] String),
    #[n(34)] Fetch(#[n(0)] Box<Fetch>),
}

impl Operation {
    /// Whether the operation only gives facts about the machine, and never a file's contents.
    pub fn is_probe(&self) -> bool {
        match self {
            Self::Accounts { database, .. } => matches!(&**database, "passwd" | "group"),
            Self::Status(_)
            | Self::NamesIn(_)
            | Self::ReadLink(_)
            | Self::Access { .. }
            | Self::Space(_)
            | Self::Identity => true,
            _ => false,
        }
    }

    /// The handles that the operation uses, each of which must be its caller's own.
    pub fn handles(&self) -> Vec<Handle> {
        use Operation::*;
        match self {
            Status(Subject::Open(handle))
            | SetMode { subject: Subject::Open(handle), .. }
            | SetOwner { subject: Subject::Open(handle), .. }
            | SetTimes { subject: Subject::Open(handle), .. }
            | Read { source: handle, .. }
            | Write { sink: handle, .. }
            | Seek { file: handle, .. }
            | SetLength { file: handle, .. }
            | Lock { file: handle, .. }
            | Wait { child: handle, .. }
            | Sync(handle)
            | Close(handle)
            | LocalAddress(handle)
            | ShutDown(handle) => vec![*handle],
            Poll { handles, .. } => handles.iter().map(|(handle, _)| *handle).collect(),
            Spawn(spawn) => spawn.streams.into_iter().flatten().collect(),
            _ => vec![],
        }
    }

    /// What the operation uses, for a refusal. It quotes no argument, which may be secret.
    pub fn subject(&self) -> &'static str {
        match self {
            Self::Identity => "the machine's identity",
            Self::Accounts { .. } => "accounts",
            Self::Variables | Self::SetVariable { .. } => "the environment",
            Self::Pipe | Self::Spawn(_) | Self::Wait { .. } | Self::Signal { .. } => "processes",
            Self::Connect { .. } | Self::LocalAddress(_) | Self::ShutDown(_) | Self::Resolve(_) => {
                "sockets"
            }
            Self::Fetch(_) => "HTTP",
            _ => "files",
        }
    }
}

/// Why an [`Operation`] failed.
#[derive(Debug, thiserror::Error, Encode, Decode)]
pub enum OperationError {
    /// The machine refused, with this `errno`, or with 0 if there is none.
    #[error("{1}")]
    #[n(0)]
    Os(#[n(0)] i32, #[n(1)] String),
    /// It passed one of a render's limits.
    #[error("{0}")]
    #[n(1)]
    Limit(#[n(0)] String),
}

impl From<io::Error> for OperationError {
    fn from(cause: io::Error) -> OperationError {
        let text = cause.to_string();
        let message = text.split(" (os error ").next().unwrap_or_default();
        OperationError::Os(cause.raw_os_error().unwrap_or_default(), message.into())
    }
}
