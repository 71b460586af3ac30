//! `file.recurse`.

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};

use hostctl_lowstate::{Request, Result, fail, failure};
use hostctl_system::files::{Links, Mode};
use hostctl_value::{Map, Value};

use super::clean::{Cleaning, Pattern, any_matches};
use super::directory::{Folder, plan_cleaning, refuse_other_than_folder};
use super::managed::FileMode;
use super::ownership::Ownership;
use super::symlink::Symlink;
use super::write::{Write, WriteOptions};
use crate::arguments::{Phrase, arguments};
use crate::context::Context;
use crate::plan::Plan;
use crate::sources::{Source, Templating};
use crate::state::State;

arguments! {
    /// The state `file.recurse`.
    pub struct Recurse {
        name: PathBuf,
        source: Vec<String>,
        merge: bool,
        dir_mode: Option<Mode>,
        file_mode: Option<FileMode>,
        replace: bool = true,
        clean: bool,
        include_pat: Vec<Pattern>,
        exclude_pat: Vec<Pattern>,
        maxdepth: Option<usize>,
        include_empty: bool,
        keep_symlinks: bool,
        force_symlinks: bool,
    }
    with { ownership: Ownership, templating: Templating, writing: WriteOptions }
    ignoring "keep_source sym_mode"
}

enum Item {
    File { url: String },
    Folder,
    Link { target: String },
}

/// Whether an earlier source has a file where `item` needs a folder, or a folder where it is a file.
fn clashes(items: &BTreeMap<PathBuf, Item>, path: &Path, item: &Item) -> bool {
    let is_folder = |item: &Item| matches!(item, Item::Folder);
    let mut above = path.ancestors().skip(1).filter_map(|folder| items.get(folder));
    let next = items.range(path.to_owned()..).next();
    above.any(|item| !is_folder(item))
        || (!is_folder(item) && next.is_some_and(|(next, _)| next.starts_with(path)))
}

fn url_under(folder: &str, path: &str) -> String {
    let (folder, query) = folder.split_at(folder.find('?').unwrap_or(folder.len()));
    format!("{}/{path}{query}", folder.trim_end_matches('/'))
}

/// Each path in a listing that the chunk's patterns let through, with its URL.
pub fn recursed_files(chunk: &Map, folder: &str, listing: &Value) -> Vec<(String, String)> {
    let Ok(state) = <Recurse as crate::arguments::Arguments>::read(chunk) else { return vec![] };
    let paths = listing.as_map().into_iter().flat_map(Map::keys).filter_map(Value::as_str);
    paths
        .filter(|path| state.wants(path))
        .map(|path| (path.into(), url_under(folder, path)))
        .collect()
}

impl Recurse {
    fn wants(&self, path: &str) -> bool {
        self.maxdepth.is_none_or(|most| path.matches('/').count() <= most)
            && (self.include_pat.is_empty() || any_matches(&self.include_pat, path))
            && !any_matches(&self.exclude_pat, path)
    }

    /// The items to manage, by path. They come from the first source that exists, or with `merge`
    /// from the first that has each path.
    fn items(&self, context: &Context) -> Result<BTreeMap<PathBuf, Item>> {
        let (mut items, mut found) = (BTreeMap::new(), false);
        for url in &self.source {
            let listing = context
                .ask(Request::Listing { url: url.clone(), keep_links: self.keep_symlinks })?;
            let Value::Map(listing) = listing else { continue };
            for (path, kind) in
                listing.iter().filter_map(|(path, kind)| Some((path.as_str()?, kind)))
            {
                let url = url_under(url, path);
                let item = match (kind.as_str(), kind.get("link")) {
                    _ if !self.wants(path) => continue,
                    (_, Some(target)) => Item::Link { target: target.to_string() },
                    (Some("file"), _) => Item::File { url },
                    (Some("folder"), _) if self.include_empty => Item::Folder,
                    (Some("folder"), _) => continue,
                    _ => fail!("cannot read {url}: it is not a regular file of the state root"),
                };
                let path = self.name.join(path);
                if !clashes(&items, &path, &item) {
                    items.entry(path).or_insert(item);
                }
            }
            found = true;
            if !self.merge {
                break;
            }
        }
        if !found {
            fail!("none of its sources exists: {}", self.source.join(", "));
        }
        Ok(items)
    }

    /// Every path that the state manages.
    pub fn paths(&self, context: &Context) -> Result<Vec<PathBuf>> {
        Ok(self.items(context)?.into_keys().collect())
    }

    fn plan_folder<'a>(&self, context: &'a Context, path: &Path) -> Result<Plan<'a>> {
        let is_in_the_way =
            context.files().existing(path, Links::Follow)?.is_some_and(|old| !old.is_folder());
        let folder = Folder {
            path: path.into(),
            access: self.ownership.with(self.dir_mode),
            makedirs: true,
            links: Links::Keep,
            keeps_link: true,
            force: self.clean && is_in_the_way && path != self.name,
            backup: None,
        };
        folder.plan(context)
    }

    fn plan_file<'a>(&self, context: &'a Context, path: &Path, url: &str) -> Result<Plan<'a>> {
        let fetched =
            Source::at(url)?.open(context, true)?.ok_or_else(|| failure!("there is no {url}"))?;
        let is_kept = !self.replace && context.files().exists(path);
        let source_mode = fetched.mode.filter(|_| !is_kept);
        let access = self.ownership.with(self.file_mode.and_then(|mode| mode.given(source_mode)));
        let content = (!is_kept)
            .then(|| fetched.rendered(context, self.templating.template, path))
            .transpose()?;
        let write = Write::new(path, content).with(context, &self.writing);
        Write {
            access,
            makedirs: true,
            dir_mode: self.dir_mode,
            replaces_directory: self.clean && self.replace,
            ..write
        }
        .plan(context)
    }

    fn plan_link<'a>(&self, context: &'a Context, path: &Path, target: &str) -> Result<Plan<'a>> {
        let link = Symlink {
            name: path.into(),
            target: Phrase(target.into()),
            force: self.force_symlinks,
            atomic: false,
            backupname: None,
            makedirs: true,
            mode: self.dir_mode,
            inherit_user_and_group: false,
            ownership: self.ownership.clone(),
        };
        link.plan(context)
    }
}

impl State for Recurse {
    fn validate(&self, context: &Context) -> Result {
        if context.given("mode").is_some() {
            fail!("it has no 'mode'; use 'file_mode' and 'dir_mode'");
        }
        if self.source.is_empty() || !self.source.iter().all(|url| url.starts_with("salt://")) {
            fail!("'source' must be a salt:// URL, or a list of them");
        }
        Ok(())
    }

    fn takes(&self, argument: &str) -> bool {
        argument == "mode" || self.templating.takes(argument)
    }

    fn check<'a>(&'a self, context: &'a Context) -> Result<Plan<'a>> {
        refuse_other_than_folder(context, &self.name)?;
        let items = self.items(context)?;
        let holders = items.iter().filter_map(|(path, item)| match item {
            Item::Folder => Some(path.as_path()),
            Item::File { .. } => path.parent(),
            Item::Link { .. } => None,
        });
        // As in Salt, a root that exists and gets no file of its own keeps its owner and mode.
        let folders: BTreeSet<_> =
            holders.chain((!context.files().is_dir(&self.name)).then_some(&*self.name)).collect();
        let key = |path: &Path| path.display().to_string();
        let mut parts: Vec<_> =
            folders.into_iter().map(|path| (key(path), self.plan_folder(context, path))).collect();
        for (path, item) in &items {
            match item {
                Item::File { url } => {
                    let (name, path, url) = (key(path), path.clone(), url.clone());
                    let plan = move || self.plan_file(context, &path, &url);
                    // A template may run commands, so it is rendered only once.
                    let is_template = self.templating.template.is_some();
                    parts.push((name, if is_template { plan() } else { Plan::remade(plan) }));
                }
                Item::Link { target } => {
                    parts.push((key(path), self.plan_link(context, path, target)))
                }
                Item::Folder => {}
            }
        }
        if self.clean {
            let cleaning =
                Cleaning::new(context, &self.name, &self.exclude_pat, items.into_keys().collect())?;
            parts.push(("removed".into(), plan_cleaning(cleaning)));
        }
        Ok(Plan::all(format_args!("Directory {}", self.name.display()), parts)?
            .provided(|| self.ownership.require(context)))
    }
}
