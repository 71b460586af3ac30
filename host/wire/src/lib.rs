//! Both ends of the protocol between Salt's master and its minions, in version 3: the two
//! transports, the cryptography, and the messages. It keeps no state and decides nothing.

mod error;
pub mod frames;
mod link;
mod messages;
pub mod msgpack;
mod publications;
mod requests;
mod rsa;
mod seal;
mod session;
mod sign_in;

pub use error::{Result, WireError};
pub use link::{Link, Meter, Transport, keep_alive};
pub use messages::{BAD_LOAD, Envelope, Sealed, open_job, open_pillar, seal_job, seal_pillar};
pub use publications::{Claim, Publisher, Subscriber};
pub use requests::{ReplyTo, RequestClient, RequestServer};
pub use rsa::{Algorithms, Hash, PrivateKey, PublicKey};
pub use seal::SymmetricKey;
pub use session::{Session, TOKEN_TEXT};
pub use sign_in::{Admission, Grant, SignIn};
