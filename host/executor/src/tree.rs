//! All that the executor may ask of the site.

use hostctl_value::{Map, Value};

use crate::Call;
use crate::failure::Result;

pub trait Tree: Sync {
    /// What a thread needs in order to ask.
    fn stack_size(&self) -> usize;

    /// `chunk` is the state on whose behalf it is asked, if there is one.
    fn answer(&self, chunk: Option<usize>, request: Request) -> Result<Value>;
}

#[derive(Clone, Debug)]
pub enum Request {
    /// The bytes that the chunk's `contents`, `contents_pillar` or `contents_grains` make.
    Contents { accumulated: Option<Map> },
    /// A `salt://` file's `content` and `mode`, or null.
    File { url: String },
    /// What is under a `salt://` folder, or null. Each relative path gives `file`, `folder`,
    /// `unreadable`, or for a link `{link: TARGET}` if links are kept.
    Listing { url: String, keep_links: bool },
    /// The text of a template, which is `text` if that was fetched from outside the tree.
    Template { url: String, text: Option<String>, name: String, accumulated: Option<Map> },
    /// A list of the value at a path in pillar, which is empty if there is none.
    Pillar { path: String },
    /// Likewise for grains.
    Grain { path: String },
    /// Later templates see this grain.
    SetGrain { name: String, value: Value },
    /// Later templates see newly detected grains, or newly compiled pillar.
    Reload { grains: bool, pillar: bool },
    /// Whether templates have this function.
    HasFunction { name: String },
    /// The result of a function that templates have.
    Call { call: Call },
    /// The outcome of the chunk, which is an [`Errand`](crate::errands::Errand).
    Errand { is_preview: bool },
}
