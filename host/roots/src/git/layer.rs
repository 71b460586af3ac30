//! Following a path through a commit, without ever leaving the root.

use std::collections::BTreeMap;
use std::io;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use git2::{ObjectType, Oid};
use hostctl_sdk::EntryKind;

use super::{Repository, Subtree};
use crate::Layer;

/// As in Linux.
const MAX_LINKS: usize = 40;

/// A few objects can name each other so as to make billions of paths, or one without end.
const MAX_ENTRIES: usize = 1_000_000;
const MAX_DEPTH: usize = 256;

const LINK: i32 = 0o120_000;

pub struct GitLayer {
    pub subtree: Subtree,
    /// The folders of the commit in which a path may end.
    own: Vec<String>,
    /// Those of other roots. The nearest folder above a path decides whose it is.
    hidden: Vec<String>,
}

#[derive(Clone)]
pub struct Node {
    repository: Arc<Repository>,
    pub id: Oid,
    mode: i32,
    is_folder: bool,
    /// From the top of the outermost repository, with no link in it.
    path: String,
}

pub enum Found {
    File(Node),
    Folder(Node),
    Missing,
    Stray,
}

fn joined(folder: &str, name: &str) -> String {
    [folder, name].join("/").trim_matches('/').into()
}

/// What follows `folder` in `path`, if it is under it.
fn under<'a>(folder: &str, path: &'a str) -> Option<&'a str> {
    let rest = path.strip_prefix(folder)?;
    if folder.is_empty() || rest.is_empty() { Some(rest) } else { rest.strip_prefix('/') }
}

fn failed(cause: git2::Error) -> io::Error {
    io::Error::other(cause.message())
}

impl Node {
    pub fn size(&self) -> io::Result<u64> {
        let header =
            self.repository.having(self.id).odb().and_then(|store| store.read_header(self.id));
        Ok(header.map_err(failed)?.0 as u64)
    }

    pub fn content(&self) -> io::Result<Vec<u8>> {
        Ok(self.repository.having(self.id).find_blob(self.id).map_err(failed)?.content().into())
    }

    pub fn permissions(&self) -> u32 {
        self.mode as u32 & 0o777
    }

    fn link(&self) -> io::Result<Option<String>> {
        if self.mode != LINK || self.size()? > 4096 {
            return Ok(None);
        }
        Ok(Some(String::from_utf8_lossy(&self.content()?).into()))
    }

    fn names(&self) -> io::Result<Vec<String>> {
        let handle = self.repository.having(self.id);
        let tree = handle.find_tree(self.id).map_err(failed)?;
        let names =
            tree.iter().filter_map(|entry| String::from_utf8(entry.name_bytes().into()).ok());
        Ok(names.filter(|name| !name.contains('/') && name != "." && name != "..").collect())
    }
}

impl GitLayer {
    pub fn new(
        subtree: &Subtree,
        own: &[&Layer],
        others: &[&Layer],
        link_targets: &[PathBuf],
    ) -> GitLayer {
        let (commit, repository) = (&subtree.commit, &subtree.commit.repository);
        let folder = |layer: &&Layer| match layer {
            Layer::Directory(path) => repository.path_of(path),
            Layer::Mirror(_) => None,
            Layer::Git(other) => {
                commit.shares_repository(&other.commit).then(|| other.root.clone())
            }
        };
        let hidden: Vec<_> = others.iter().filter_map(folder).collect();
        let is_at_this_commit = |layer: &&&Layer| matches!(layer, Layer::Git(other) if other.commit.tree == commit.tree);
        let targets = link_targets.iter().filter_map(|path| repository.path_of(path));
        let targets =
            targets.filter(|target| hidden.iter().all(|other| under(other, target).is_none()));
        let own = own.iter().filter(is_at_this_commit).filter_map(folder).chain(targets).collect();
        GitLayer { subtree: subtree.clone(), own, hidden }
    }

    fn shows(&self, path: &str) -> bool {
        let nearest = |folders: &[String]| {
            folders.iter().filter(|folder| under(folder, path).is_some()).map(String::len).max()
        };
        nearest(&self.own).is_some_and(|own| Some(own) >= nearest(&self.hidden))
    }

    fn child(&self, folder: &Node, name: &str) -> io::Result<Option<Node>> {
        let (id, mode, kind) = {
            let handle = folder.repository.having(folder.id);
            let tree = handle.find_tree(folder.id).map_err(failed)?;
            let Some(entry) = tree.get_name(name) else { return Ok(None) };
            (entry.id(), entry.filemode(), entry.kind())
        };
        let (path, is_folder) = (joined(&folder.path, name), kind != Some(ObjectType::Blob));
        if kind != Some(ObjectType::Commit) {
            return Ok(Some(Node {
                repository: folder.repository.clone(),
                id,
                mode,
                is_folder,
                path,
            }));
        }
        let Some(repository) = self.subtree.commit.repository.submodule(&path) else {
            return Ok(None);
        };
        let commit = repository.commit(&id.to_string());
        let lacking =
            || io::Error::other(format!("the submodule {path} lacks the commit {id}; fetch it"));
        Ok(Some(Node { id: commit.ok_or_else(lacking)?.tree, repository, mode, is_folder, path }))
    }

    /// `path` is one of the root's, with plain names only.
    pub fn find(&self, path: &str) -> io::Result<Found> {
        match under(&self.subtree.mountpoint, path) {
            Some(rest) => self.follow(&joined(&self.subtree.root, rest)),
            None => Ok(Found::Missing),
        }
    }

    /// `path` is one of the commit's.
    fn follow(&self, path: &str) -> io::Result<Found> {
        let (repository, id) = (self.subtree.commit.repository.clone(), self.subtree.commit.tree);
        let top = Node { repository, id, mode: 0, is_folder: true, path: String::new() };
        // Each name, and whether it is from a link.
        let mut names: Vec<_> = path.rsplit('/').map(|name| (name.to_owned(), false)).collect();
        let (mut nodes, mut links) = (vec![top], 0);
        while let Some((name, is_linked)) = names.pop() {
            let nothing = if is_linked { Found::Stray } else { Found::Missing };
            let Some(folder) = nodes.last().filter(|node| node.is_folder) else {
                return Ok(nothing);
            };
            match &*name {
                "" | "." => {}
                ".." => _ = nodes.pop(),
                name => {
                    let Some(node) = self.child(folder, name)? else { return Ok(nothing) };
                    let Some(mut target) = node.link()? else {
                        nodes.push(node);
                        continue;
                    };
                    links += 1;
                    if target.starts_with('/') {
                        let inside = nodes[0].repository.path_of(Path::new(&target));
                        let Some(inside) = inside else { return Ok(Found::Stray) };
                        target = inside;
                        nodes.truncate(1);
                    }
                    if links > MAX_LINKS {
                        return Ok(Found::Stray);
                    }
                    names.extend(target.rsplit('/').map(|name| (name.to_owned(), true)));
                }
            }
        }
        Ok(match nodes.pop().filter(|node| self.shows(&node.path)) {
            Some(node) if node.is_folder => Found::Folder(node),
            Some(node) => Found::File(node),
            None if links > 0 => Found::Stray,
            None => Found::Missing,
        })
    }

    /// Adds all that is under a folder of the root.
    pub fn list(&self, folder: &str, entries: &mut BTreeMap<String, EntryKind>) -> io::Result<()> {
        let mountpoint = &self.subtree.mountpoint;
        let is_above = under(folder, mountpoint).is_some();
        let start = if is_above { mountpoint } else { folder };
        match self.find(start)? {
            Found::Folder(node) => {
                let between = Path::new(start).ancestors().filter_map(Path::to_str);
                for path in between.filter(|path| path.len() > folder.len()) {
                    entries.entry(path.into()).or_insert(EntryKind::Folder);
                }
                self.add(&node, start, &mut Vec::new(), entries)
            }
            Found::Stray => Ok(_ = entries.insert(format!("{start}/"), EntryKind::Unreadable)),
            _ => Ok(()),
        }
    }

    fn add(
        &self,
        folder: &Node,
        shown: &str,
        ancestors: &mut Vec<String>,
        entries: &mut BTreeMap<String, EntryKind>,
    ) -> io::Result<()> {
        if ancestors.contains(&folder.path) {
            return Ok(());
        }
        if entries.len() > MAX_ENTRIES || ancestors.len() > MAX_DEPTH {
            return Err(io::Error::other(format!(
                "the commit has more than {MAX_ENTRIES} paths, or more than {MAX_DEPTH} levels"
            )));
        }
        ancestors.push(folder.path.clone());
        for name in folder.names()? {
            let Some(node) = self.child(folder, &name)?.filter(|node| self.shows(&node.path))
            else {
                continue;
            };
            let (path, is_link) = (joined(shown, &name), node.mode == LINK);
            let found = match node {
                _ if is_link => self.follow(&node.path)?,
                Node { is_folder: true, .. } => Found::Folder(node),
                _ => Found::File(node),
            };
            match found {
                Found::File(_) => _ = entries.insert(path, EntryKind::File),
                Found::Folder(inner) => {
                    let kind = if is_link { EntryKind::LinkedFolder } else { EntryKind::Folder };
                    entries.entry(path.clone()).or_insert(kind);
                    self.add(&inner, &path, ancestors, entries)?;
                }
                _ => _ = entries.entry(path).or_insert(EntryKind::Unreadable),
            }
        }
        ancestors.pop();
        Ok(())
    }

    /// The name and the target of each link right in a folder of the root.
    pub fn links(&self, folder: &str) -> io::Result<Vec<(String, String)>> {
        let Found::Folder(folder) = self.find(folder)? else { return Ok(vec![]) };
        let mut links = Vec::new();
        for name in folder.names()? {
            let target = self.child(&folder, &name)?.map(|node| node.link()).transpose()?;
            links.extend(target.flatten().map(|target| (name, target)));
        }
        Ok(links)
    }
}
