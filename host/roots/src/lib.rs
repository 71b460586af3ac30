//! Read-only views of state and pillar trees. No other crate opens a tree's files.
//!
//! A root is its environments, each an ordered list of directories. Its kind is in its type and its
//! caches are inside it, so a file of one root cannot be served for another.

mod directory;
mod error;
mod listing;
mod resolve;
mod view;

use std::marker::PhantomData;
use std::path::PathBuf;
use std::sync::Arc;

use directory::Directory;
pub use error::{OpenError, ReadError};
pub use hostctl_sdk::EntryKind;
pub use view::{File, Presence, View};

/// Each environment's directories. The first that has a file gives it.
pub type Environments = Vec<(String, Vec<PathBuf>)>;

/// Says whether a path is to be treated as missing.
pub type Ignore = Arc<dyn Fn(&str) -> bool + Send + Sync>;

pub trait Kind {
    const NAME: &'static str;
    /// Whether the files' text may be secret.
    const SECRET: bool;
}

pub enum States {}
pub enum Pillar {}
/// The directories that the configuration gives to an external pillar.
pub enum Granted {}

impl Kind for States {
    const NAME: &'static str = "state";
    const SECRET: bool = false;
}

impl Kind for Pillar {
    const NAME: &'static str = "pillar";
    const SECRET: bool = true;
}

impl Kind for Granted {
    const NAME: &'static str = "external pillar";
    const SECRET: bool = true;
}

pub struct Root<K> {
    view: View,
    kind: PhantomData<fn() -> K>,
}

impl<K: Kind> Root<K> {
    fn open(
        own: &Environments,
        others: &[&Environments],
        layout: &Layout,
        ignore: Option<Ignore>,
    ) -> Result<Self, OpenError> {
        let hidden = Directory::open_all(
            others.iter().flat_map(|other| other.iter()).flat_map(|(_, paths)| paths),
        )?;
        let mut link_targets = Directory::open_all(&layout.follow_links_into)?;
        link_targets
            .retain(|target| !hidden.iter().any(|hidden| target.real.starts_with(&hidden.real)));
        let environments =
            own.iter().map(|(name, paths)| Ok((name.clone(), Directory::open_all(paths)?)));
        let environments = environments.collect::<Result<_, OpenError>>()?;
        let hidden = hidden.iter().map(|directory| directory.identity).collect();
        let tree = resolve::Tree { kind: K::NAME, environments, link_targets, hidden };
        Ok(Root { view: View::new(tree, ignore, layout.max_file_size), kind: PhantomData })
    }

    pub fn view(&self) -> &View {
        &self.view
    }
}

/// Where a site's trees are.
#[derive(Clone, Default)]
pub struct Layout {
    pub states: Environments,
    pub pillar: Environments,
    /// One entry for each external pillar.
    pub granted: Vec<Environments>,
    /// Directories outside the roots in which a link may end.
    pub follow_links_into: Vec<PathBuf>,
    /// Applies to the state root only, as in Salt.
    pub ignore: Option<Ignore>,
    pub max_file_size: u64,
}

/// A site's roots. They are opened together, because each must hide the others' directories.
pub struct Roots {
    pub states: Root<States>,
    pub pillar: Root<Pillar>,
    pub granted: Vec<Root<Granted>>,
}

impl Roots {
    pub fn open(layout: &Layout) -> Result<Roots, OpenError> {
        let secret: Vec<_> = layout.granted.iter().chain([&layout.pillar]).collect();
        let granted =
            layout.granted.iter().map(|own| Root::open(own, &[&layout.states], layout, None));
        let roots = Roots {
            states: Root::open(&layout.states, &secret, layout, layout.ignore.clone())?,
            pillar: Root::open(&layout.pillar, &[&layout.states], layout, None)?,
            granted: granted.collect::<Result<_, _>>()?,
        };
        let tree = roots.pillar.view.tree();
        if let Some(shared) =
            tree.directories().find(|directory| tree.hidden.contains(&directory.identity))
        {
            return Err(OpenError::Shared(shared.given.clone()));
        }
        Ok(roots)
    }
}
