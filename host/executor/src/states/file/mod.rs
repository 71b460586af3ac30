//! `file.*`.

mod accumulated;
mod add;
mod block;
mod clean;
mod comment;
mod directory;
mod edit;
mod keyvalue;
mod line;
mod managed;
mod presence;
mod recurse;
mod relocate;
mod replace;
mod serialize;
mod symlink;
mod write;

pub use accumulated::{Accumulate, Accumulated, accumulated_for};
pub use add::{Append, Prepend};
pub use block::BlockReplace;
pub use comment::{Comment, Uncomment};
pub use directory::Directory;
pub use edit::terminated;
pub use keyvalue::KeyValue;
pub use line::EditLine;
pub use managed::{Managed, Templating};
pub use presence::{Absent, Exists, Missing, Touch};
pub use recurse::{Recurse, recursed_files};
pub use relocate::{Copy, Rename};
pub use replace::Replace;
pub use serialize::Serialize;
pub use symlink::Symlink;
pub use write::Write;
