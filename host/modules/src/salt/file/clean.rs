//! `clean`: removes from a directory what no state has put there.

use std::collections::HashSet;
use std::path::{Path, PathBuf};

use hostctl_data::glob;
use hostctl_data::regex::{Flags, Regex};
use hostctl_lowstate::Result;
use hostctl_system::files::{Files, Links, Place};
use hostctl_value::Value;

use super::recurse::Recurse;
use crate::arguments::{Argument, Arguments, Phrase, take};
use crate::context::Context;

/// A glob, or a regular expression after `E@`.
pub enum Pattern {
    Glob(String),
    Regex(Box<Regex>),
}

impl Argument for Pattern {
    const WANTED: &str = "a glob, or a regular expression after 'E@'";

    fn is_blank(value: &Value) -> bool {
        !value.is_truthy()
    }

    fn read(value: &Value) -> Option<Pattern> {
        let text = Phrase::read(value)?.0;
        match text.strip_prefix("E@") {
            Some(regex) => {
                Regex::new(regex, Flags::default()).ok().map(|regex| Pattern::Regex(regex.into()))
            }
            None => Some(Pattern::Glob(text)),
        }
    }
}

pub fn any_matches(patterns: &[Pattern], path: &str) -> bool {
    patterns.iter().any(|pattern| match pattern {
        Pattern::Glob(pattern) => glob::matches(pattern, path),
        Pattern::Regex(regex) => regex.search(path, 0).is_ok_and(|found| found.is_some()),
    })
}

/// What `clean` keeps in one directory, and so what it removes.
pub struct Cleaning<'a> {
    files: &'a Files,
    root: &'a Path,
    excluded: &'a [Pattern],
    /// The paths to keep and the folders that lead to them, relative to the root.
    kept: HashSet<PathBuf>,
    kept_whole: HashSet<PathBuf>,
}

impl<'a> Cleaning<'a> {
    /// A cleaning of `root` that keeps `own`, and what the required file states manage.
    pub fn new(
        context: &'a Context,
        root: &'a Path,
        excluded: &'a [Pattern],
        mut own: Vec<PathBuf>,
    ) -> Result<Cleaning<'a>> {
        let mut kept_whole = HashSet::new();
        for &index in &context.required {
            let chunk = &context.run.chunks[index];
            let name = take::<PathBuf>(chunk, &["name"], None).ok();
            let Some(name) =
                name.filter(|name| chunk.text("state") == Some("file") && name.starts_with(root))
            else {
                continue;
            };
            if chunk.text("fun") == Some("recurse") {
                own.extend(Recurse::read(chunk)?.paths(&context.run.context(Some(index)))?);
            } else {
                kept_whole.extend(name.strip_prefix(root).map(PathBuf::from));
            }
            own.push(name);
        }
        let relative = own.iter().filter_map(|path| path.strip_prefix(root).ok());
        Ok(Cleaning {
            files: context.files(),
            root,
            excluded,
            kept: relative.flat_map(Path::ancestors).map(PathBuf::from).collect(),
            kept_whole,
        })
    }

    /// The paths that are to be removed.
    pub fn unmanaged_paths(&self) -> Result<Vec<String>> {
        let mut unmanaged = Vec::new();
        self.visit_root(&mut |_, path| {
            unmanaged.push(self.root.join(path).display().to_string());
            Ok(())
        })?;
        Ok(unmanaged)
    }

    pub fn remove_unmanaged(&self) -> Result {
        self.visit_root(&mut |unmanaged, _| unmanaged.remove())
    }

    fn visit_root(&self, found: &mut dyn FnMut(&Place, &Path) -> Result) -> Result {
        let root = self.files.existing(self.root, Links::Follow)?;
        root.map_or(Ok(()), |root| self.visit(&root, Path::new(""), found))
    }

    fn visit(
        &self,
        folder: &Place,
        path: &Path,
        found: &mut dyn FnMut(&Place, &Path) -> Result,
    ) -> Result {
        if self.kept_whole.contains(path) {
            return Ok(());
        }
        for child in folder.children()? {
            let child = child?;
            let path = path.join(&child.name);
            if self.kept.contains(&path) || any_matches(self.excluded, &path.to_string_lossy()) {
                self.visit(&child, &path, found)?;
            } else {
                found(&child, &path)?;
            }
        }
        Ok(())
    }
}
