//! Read-only views of state and pillar trees. No other crate opens a tree's files.
//!
//! A root is its environments, each an ordered list of layers. Its kind is in its type and its
//! caches are inside it, so a file of one root cannot be served for another.

mod directory;
mod error;
mod git;
mod listing;
mod mirror;
mod resolve;
mod stream;
mod summary;
mod view;

use std::marker::PhantomData;
use std::path::PathBuf;
use std::sync::Arc;

use directory::Opener;
pub use directory::confined;
pub use error::{OpenError, ReadError};
use git::GitLayer;
pub use git::{Commit, Repository, Subtree};
pub use hostctl_sdk::EntryKind;
pub use mirror::{Described, Mirror};
use resolve::Opened;
pub use stream::Stream;
pub use summary::{Digests, is_history};
pub use view::{File, Presence, View};

#[derive(Clone)]
pub enum Layer {
    Directory(PathBuf),
    Git(Subtree),
    Mirror(Arc<dyn Mirror>),
}

/// Each environment's layers. The first that has a file gives it.
pub type Environments = Vec<(String, Vec<Layer>)>;

fn layers(environments: &Environments) -> impl Iterator<Item = &Layer> {
    environments.iter().flat_map(|(_, layers)| layers)
}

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

impl<K> Clone for Root<K> {
    fn clone(&self) -> Self {
        Root { view: self.view.clone(), kind: PhantomData }
    }
}

impl<K: Kind> Root<K> {
    fn open(
        opener: &Opener,
        own: &Environments,
        others: &[&Environments],
        layout: &Layout,
        ignore: Option<Ignore>,
    ) -> Result<Self, OpenError> {
        let others: Vec<_> = others.iter().flat_map(|other| layers(other)).collect();
        let on_disk = others.iter().filter_map(|layer| match layer {
            Layer::Directory(path) => Some(path.clone()),
            Layer::Git(subtree) => subtree.checkout(),
            Layer::Mirror(_) => None,
        });
        let mut hidden = opener.open_all(&on_disk.collect::<Vec<_>>(), false)?;
        let mut link_targets = opener.open_all(&layout.follow_links_into, layout.is_confined)?;
        link_targets
            .retain(|target| !hidden.iter().any(|hidden| target.real.starts_with(&hidden.real)));
        let (all_own, mut environments) = (Vec::from_iter(layers(own)), Vec::new());
        let mut missing = Vec::new();
        for (name, layers) in own {
            let mut opened = Vec::new();
            for layer in layers {
                match layer {
                    Layer::Git(subtree) => {
                        let layer =
                            GitLayer::new(subtree, &all_own, &others, &layout.follow_links_into);
                        opened.push(Opened::Git(layer));
                    }
                    Layer::Mirror(mirror) => opened.push(Opened::Mirror(mirror.clone())),
                    Layer::Directory(path) => {
                        let Some(directory) = opener.open_all([path], layout.is_confined)?.pop()
                        else {
                            missing.push(path.clone());
                            continue;
                        };
                        // A repository that holds another root has that root's files in its
                        // history.
                        let history = directory.real.join(".git");
                        if hidden.iter().any(|other| other.real.starts_with(&directory.real))
                            && history.is_dir()
                        {
                            hidden.extend(opener.open_all([&history], false)?);
                        }
                        opened.push(Opened::Directory(directory));
                    }
                }
            }
            environments.push((name.clone(), opened));
        }
        let hidden = hidden.iter().map(|directory| directory.identity).collect();
        let tree = resolve::Tree { kind: K::NAME, environments, link_targets, hidden, missing };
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
    /// Likewise. Each is a whole pillar tree, with its own top file.
    pub git_pillars: Vec<Vec<Environments>>,
    /// Directories outside the roots in which a link may end.
    pub follow_links_into: Vec<PathBuf>,
    /// Applies to the state root only, as in Salt.
    pub ignore: Option<Ignore>,
    pub max_file_size: u64,
    /// Whether each directory must be reached as [`confined`] says.
    pub is_confined: bool,
}

/// A site's roots. They are opened together, because each must hide the others' directories.
pub struct Roots {
    pub states: Root<States>,
    pub pillar: Root<Pillar>,
    pub granted: Vec<Root<Granted>>,
    pub git_pillars: Vec<Vec<Root<Pillar>>>,
}

impl Roots {
    pub fn open(layout: &Layout) -> Result<Roots, OpenError> {
        let pillars: Vec<_> = layout.git_pillars.iter().flatten().chain([&layout.pillar]).collect();
        for pair in pillars
            .iter()
            .flat_map(|pillar| layers(pillar))
            .flat_map(|own| layers(&layout.states).map(move |other| (own, other)))
        {
            if let (Layer::Git(own), Layer::Git(other)) = pair
                && own.is_same(other)
            {
                return Err(OpenError::Shared(own.shown.clone()));
            }
        }
        let opener = &Opener::default();
        let secret: Vec<_> = layout.granted.iter().chain(pillars).collect();
        let open_pillar = |own| Root::open(opener, own, &[&layout.states], layout, None);
        let git_pillars =
            layout.git_pillars.iter().map(|trees| trees.iter().map(open_pillar).collect());
        let granted = layout
            .granted
            .iter()
            .map(|own| Root::open(opener, own, &[&layout.states], layout, None));
        let roots = Roots {
            states: Root::open(opener, &layout.states, &secret, layout, layout.ignore.clone())?,
            pillar: open_pillar(&layout.pillar)?,
            git_pillars: git_pillars.collect::<Result<_, _>>()?,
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
