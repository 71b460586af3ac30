//! Why a message or a connection is of no use. No error quotes what a peer sent.

pub type Result<T> = std::result::Result<T, WireError>;

/// A fault of a connection, a message or a key.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum WireError {
    #[error("the connection is closed")]
    Closed,
    #[error("the connection failed: {0}")]
    Io(#[from] std::io::Error),
    #[error("the peer was too slow")]
    Slow,
    #[error("a message is malformed: {0}")]
    Malformed(&'static str),
    #[error("a message lacks '{0}', or has it in a wrong type")]
    Field(&'static str),
    #[error("a message has more than {limit} {unit}")]
    TooLarge { limit: usize, unit: &'static str },
    #[error("too many bytes are waiting to be read")]
    Busy,
    #[error("the minion speaks version 2 of the protocol; it needs Salt 3006.12, 3007.4 or later")]
    OldVersion,
    #[error("the peer asks for an algorithm other than OAEP and PKCS1v15 with SHA1 or SHA224")]
    Algorithm,
    #[error("the key is of no use: {0}")]
    Key(&'static str),
    /// A signature, an HMAC or a nonce is wrong. Which one is not said.
    #[error("a message is not authentic")]
    NotAuthentic,
    #[error("the master asks for a new sign-in")]
    SignInAgain,
}
