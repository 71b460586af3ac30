//! All that a state or a function may ask of the site.

use hostctl_value::{Map, Value};
use minicbor::{Decode, Encode};

use crate::call::Call;
use crate::failure::Result;

/// The site, as a run sees it. On a target, each request crosses the connection to the controller.
pub trait Tree: Sync {
    /// The stack that a thread needs in order to call [`Tree::answer`].
    fn stack_size(&self) -> usize;

    /// Answers a request. `chunk` is the state on whose behalf it is made, if there is one.
    fn answer(&self, chunk: Option<usize>, request: Request) -> Result<Value>;
}

/// One question to the [`Tree`]. Each variant's comment describes the answer.
#[derive(Clone, Debug, Encode, Decode)]
pub enum Request {
    /// The bytes that the chunk's `contents`, `contents_pillar` or `contents_grains` make.
    #[n(0)]
    Contents {
        #[n(0)]
        accumulated: Option<Map>,
    },
    /// A `salt://` file's `mode` and `size`, and a piece of its `content` from `offset` on, or null.
    #[n(1)]
    File {
        #[n(0)]
        url: String,
        #[n(1)]
        offset: u64,
    },
    /// What is under a `salt://` folder, or null. Each relative path gives `file`, `folder`,
    /// `unreadable`, or for a link `{link: TARGET}` if links are kept.
    #[n(2)]
    Listing {
        #[n(0)]
        url: String,
        #[n(1)]
        keep_links: bool,
    },
    /// A rendered template. `text` is its source, if that was fetched from outside the tree.
    #[n(3)]
    Template {
        #[n(0)]
        url: String,
        #[n(1)]
        text: Option<String>,
        #[n(2)]
        name: String,
        #[n(3)]
        accumulated: Option<Map>,
    },
    /// A list of the value at a path in pillar, which is empty if there is none.
    #[n(4)]
    Pillar {
        #[n(0)]
        path: String,
    },
    /// A list of the value at a path in the grains, which is empty if there is none.
    #[n(5)]
    Grain {
        #[n(0)]
        path: String,
    },
    /// Null. Later templates see this grain.
    #[n(6)]
    SetGrain {
        #[n(0)]
        name: String,
        #[n(1)]
        value: Value,
    },
    /// Null. Later templates see newly detected grains, or newly compiled pillar.
    #[n(7)]
    Reload {
        #[n(0)]
        grains: bool,
        #[n(1)]
        pillar: bool,
    },
    /// Whether a plugin is to run this function: the tree's own, an installed one, or Salt's.
    #[n(8)]
    Defines {
        #[n(0)]
        function: String,
    },
    /// The value and the status of a function that does not run on the target.
    #[n(9)]
    Call {
        #[n(0)]
        call: Call,
    },
    /// The [`Outcome`](crate::Outcome) of the chunk, whose work is done from the controller.
    #[n(10)]
    RemoteStep {
        #[n(0)]
        is_preview: bool,
    },
    /// The [`Outcome`](crate::Outcome) of the chunk, which a plugin runs. With the chunks that have
    /// `changed`, that of its `mod_watch`.
    #[n(11)]
    PluginState {
        #[n(0)]
        is_preview: bool,
        #[n(1)]
        changed: Option<Vec<usize>>,
    },
    /// Whether the tree's own `_runners` have this function.
    #[n(12)]
    DefinesRunner {
        #[n(0)]
        function: String,
    },
    /// The value of one of the chunk's slots. Its later requests are answered with that in its place.
    #[n(13)]
    Slot {
        #[n(0)]
        text: String,
    },
    /// A setting, from the first of the config, the grains and pillar that has it, or null.
    #[n(14)]
    Setting {
        #[n(0)]
        name: String,
    },
}
