//! `archive.extracted`.

mod manifest;
mod members;
mod options;
mod unpack;
mod zstd;

use std::path::{Path, PathBuf};

use hostctl_lowstate::{Outcome, PathContext, Result, fail, failure, redact};
use hostctl_system::files::{Access, Attributes, Content, Links, Place, Staging, state_directory};
use hostctl_value::{Map, Value, map};
use manifest::Manifest;
use options::ToolOptions;

use super::file::directory::refuse_other_than_folder;
use super::file::write::Write;
use crate::arguments::{Argument, arguments, at_most_one, choice};
use crate::ask::Ask;
use crate::context::Context;
use crate::module::Module;
use crate::plan::Plan;
use crate::salt::file::ownership::Ownership;
use crate::sources::{Hash, Signature, Source, Verification};
use crate::state::{State, state};

pub const MODULE: Module = Module {
    states: &[state::<Extracted>("archive.extracted").concurrent().asking(&[Ask::Files(&[
        "source",
        "source_hash",
        "source_hash_sig",
        "signature",
    ])])],
    ..Module::EMPTY
};

choice!(Format { Tar = "tar", Zip = "zip" });

arguments! {
    /// The state `archive.extracted`.
    pub struct Extracted {
        name: PathBuf,
        source: Vec<Source>,
        source_hash_update: bool,
        signature: Option<Signature>,
        _archive_format: Option<Format>,
        options: ToolOptions = ToolOptions::default(),
        if_missing: Option<PathBuf>,
        overwrite: bool,
        force: bool,
        clean: bool,
        clean_parent: bool,
        enforce_toplevel: bool = true,
        enforce_ownership_on: Option<PathBuf>,
        trim_output: Option<Value>,
    }
    with { ownership: Ownership, verification: Verification }
    ignoring "keep list_options skip_files_list_verify use_cmd_unzip"
}

impl Extracted {
    /// Where the manifest of the last extraction is kept. It spares a download.
    fn record_path(&self, context: &Context) -> Result<PathBuf> {
        let key = format!(
            "{}\0{}\0{}",
            self.name.display(),
            self.options.strip,
            context.given("__id__").cloned().unwrap_or_default()
        );
        let ToolOptions { excluded, letters, .. } = &self.options;
        let key = excluded
            .iter()
            .map(|pattern| &**pattern)
            .chain(letters.matches('j'))
            .fold(key, |key, more| key + "\0" + more);
        Ok(state_directory(context.run.settings)?
            .join("archives")
            .join(Hash::sha256(&key.into()).or_cannot("hash", &self.name)?))
    }

    fn fetch(&self, context: &Context) -> Result<(Content, Manifest)> {
        let fetched = self.verification.first(context, &self.source, &self.name, None)?;
        let shown = redact(&fetched.source.url);
        let identity = match self.verification.expected(context, &fetched.source, &self.name)? {
            Some(hash) => hash
                .check(&fetched.content)
                .map(|()| hash.digits)
                .map_err(|cause| failure!("{shown} {cause}"))?,
            None => Hash::sha256(&fetched.content).or_cannot("read", &shown)?,
        };
        if let Some(signature) = &self.signature {
            self.verification.signers.check(context, signature, &fetched.content, &shown)?;
        }
        if !self.options.suits_unzip() && members::is_zip(&fetched.content)? {
            fail!("{shown} is a zip, for which 'options' supports only -j, -o and -q");
        }
        let manifest = Manifest::of(&fetched.content, identity, &self.options)?;
        let is_loose = |(mark, path): &(char, PathBuf)| *mark != '/' && path.iter().count() == 1;
        // With unzip's `-j`, Salt judges the archive as it is stored.
        let is_flat = self.options.letters.contains('j') && members::is_zip(&fetched.content)?;
        let stored = is_flat
            .then(|| Manifest::of(&fetched.content, String::new(), &ToolOptions::default()))
            .transpose()?;
        let judged = stored.as_ref().unwrap_or(&manifest);
        if self.enforce_toplevel
            && !judged.is_under_dot
            && (judged.top_level().len() > 1 || judged.members.iter().any(is_loose))
        {
            fail!(
                "{shown} has more at its top than one directory; 'enforce_toplevel: false' allows that"
            );
        }
        Ok((fetched.content, manifest))
    }

    fn is_complete(&self, context: &Context, manifest: &Manifest) -> Result<bool> {
        let mut is_complete = true;
        for (mark, path) in &manifest.members {
            let path = self.name.join(path);
            match context.files().existing(&path, Links::Keep)? {
                None => is_complete = false,
                Some(old)
                    if (context.files().is_dir(&path), old.is_link())
                        == (*mark == '/', *mark == '@')
                        || (*mark != ' ' && old.is_link()) => {}
                Some(_) if self.force || self.clean || self.clean_parent => is_complete = false,
                Some(_) => fail!(
                    "{} is of another type than in the archive; 'force' would replace it",
                    path.display()
                ),
            }
        }
        Ok(is_complete)
    }

    /// Visits each extracted path that lacks the wanted user or group, from the inside out.
    fn visit_misowned(
        &self,
        context: &Context,
        manifest: &Manifest,
        found: &mut dyn FnMut(&Place) -> Result,
    ) -> Result {
        fn visit(place: &Place, each: &mut dyn FnMut(&Place) -> Result) -> Result {
            place.children()?.try_for_each(|child| visit(&child?, each))?;
            each(place)
        }
        let access = self.ownership.with(None);
        if access.user.is_none() && access.group.is_none() {
            return Ok(());
        }
        let tops = manifest.top_level().into_iter().map(|top| self.name.join(top)).collect();
        for path in self.enforce_ownership_on.clone().map_or(tops, |path| vec![path]) {
            let Some(top) = context.files().existing(&path, Links::Keep)? else { continue };
            visit(&top, &mut |place| {
                if access.lacking(context.files(), place.metadata())?.is_empty() {
                    Ok(())
                } else {
                    found(place)
                }
            })?;
        }
        Ok(())
    }

    fn enforce_ownership(&self, context: &Context, manifest: &Manifest) -> Result {
        let owner = self.ownership.with(None).resolve(context.files())?;
        self.visit_misowned(context, manifest, &mut |place| place.set(owner))
    }

    fn extract(&self, context: &Context, archive: &Content, manifest: &Manifest) -> Result {
        let owner = self.ownership.with(None).resolve(context.files())?;
        let folders = Attributes { gid: None, ..owner };
        let root = context.files().with_parents(&self.name, Links::Follow, Some(folders))?;
        let root = context.files().make_folder(&root, folders)?;
        let staging = Staging::beside(context.files(), &root.child("archive")?)?;
        let tree = context.files().make_folder(&staging.place("tree")?, Attributes::default())?;
        let drops_owners = self.options.drops_owners || self.options.letters.contains('o');
        let keeps_owners = hostctl_system::accounts::own_uid() == 0 && !drops_owners;
        unpack::unpack(context, archive, &self.options, &tree, owner, keeps_owners)?;
        let tops = manifest.top_level();
        for old in root.children()? {
            let old = old?;
            if old.name != staging.folder().name
                && (self.clean_parent || (self.clean && tops.contains(Path::new(&old.name))))
            {
                old.remove()?;
            }
        }
        unpack::merge(&tree, &root, &root.path, members::is_zip(archive)?)?;
        self.enforce_ownership(context, manifest)?;
        let record = Write::text(self.record_path(context)?, manifest.text());
        // The record only spares a download, so a full state disk is no reason to fail.
        _ = Write { makedirs: true, access: Access::mode(0o600), ..record }.now(context);
        Ok(())
    }

    fn plan_ownership<'a>(&'a self, context: &'a Context, manifest: Manifest) -> Result<Plan<'a>> {
        let (subject, mut count) = (self.name.display(), 0usize);
        self.visit_misowned(context, &manifest, &mut |_| {
            count += 1;
            Ok(())
        })?;
        if count == 0 {
            return Plan::unchanged(format_args!("{subject} has all that is in the archive"));
        }
        Plan::change(subject, "given its owner", map! { "updated ownership" => count }, move |_| {
            self.enforce_ownership(context, &manifest)
        })
    }

    /// What an extraction that is about to start will change.
    fn changes(&self, context: &Context, manifest: &Manifest) -> Map {
        let mut changes = map! { "extracted_files" => self.listed(manifest) };
        let folder = self.name.join("").display().to_string();
        if self.clean_parent || !context.files().is_dir(&self.name) {
            changes.insert("directories_created", vec![folder.clone()]);
        }
        let tops = manifest.top_level().into_iter().map(|top| self.name.join(top));
        let doomed = if self.clean_parent {
            vec![self.name.clone()]
        } else {
            tops.filter(|_| self.clean).collect()
        };
        let doomed = doomed.iter().filter(|path| context.files().exists(path));
        let removed: Value = doomed.map(|path| path.display().to_string()).collect();
        changes.extend(removed.is_truthy().then_some(("removed", removed)));
        let Access { user, group, .. } = self.ownership.with(None);
        changes.extend(user.or(group).map(|_| ("updated ownership", true)));
        changes
    }

    fn listed(&self, manifest: &Manifest) -> Value {
        let most = match self.trim_output.as_ref().filter(|trim| trim.is_truthy()) {
            Some(Value::Bool(_)) => 100,
            trim => trim.and_then(usize::read).unwrap_or(usize::MAX),
        };
        manifest.members.iter().take(most).map(|(_, path)| path.display().to_string()).collect()
    }
}

impl State for Extracted {
    fn validate(&self, _: &Context) -> Result {
        if self.source.is_empty() {
            fail!("'source' is missing");
        }
        if self.enforce_ownership_on.as_ref().is_some_and(|path| !path.starts_with(&self.name)) {
            fail!("'enforce_ownership_on' must be inside 'name'");
        }
        at_most_one(&[("clean", self.clean), ("clean_parent", self.clean_parent)])
    }

    fn check<'a>(&'a self, context: &'a Context) -> Result<Plan<'a>> {
        refuse_other_than_folder(context, &self.name)?;
        if let Some(path) = self.if_missing.as_ref().filter(|path| context.files().exists(path)) {
            return Plan::unchanged(format_args!("{} exists", path.display()));
        }
        let recorded = Manifest::parse(
            &context.files().read_text(&self.record_path(context)?)?.unwrap_or_default(),
        );
        let expected =
            self.verification.expected(context, &self.source[0], &self.name).ok().flatten();
        if !self.overwrite
            && expected.is_some_and(|hash| hash.digits == recorded.identity)
            && self.is_complete(context, &recorded)?
        {
            return self.plan_ownership(context, recorded);
        }
        let (archive, manifest) = match self.fetch(context) {
            // Salt's preview fetches nothing, and an earlier state may yet set up the network.
            Err(cause) if context.is_preview && self.source.iter().any(Source::is_remote) => {
                let comment =
                    format!("The archive would be fetched, which fails at present: {cause}");
                return Ok(Outcome { comment, ..Outcome::default() }.into());
            }
            fetched => fetched?,
        };
        let is_outdated = self.source_hash_update
            && !recorded.identity.is_empty()
            && recorded.identity != manifest.identity;
        if self.is_complete(context, &manifest)? && !self.overwrite && !is_outdated {
            return self.plan_ownership(context, manifest);
        }
        Plan::change(
            "The archive",
            &format!("extracted to {}", self.name.display()),
            Map::new(),
            move |outcome| {
                outcome.changes = self.changes(context, &manifest);
                self.extract(context, &archive, &manifest)
            },
        )
    }
}
