//! apt's repositories.

use std::path::{Path, PathBuf};

use hostctl_lowstate::{Result, fail, failure};
use hostctl_value::map;

use super::source_line::SourceLine;
use super::{Parts, Repository, files_in, keys, rewrite};
use crate::context::Context;
use crate::plan::Plan;
use crate::salt::file::edit::terminated;

pub const MAIN_LIST: &str = "/etc/apt/sources.list";
const FOLDER: &str = "/etc/apt/sources.list.d";

fn wanted_line(repository: &Repository) -> Result<SourceLine> {
    let line = SourceLine::parse(&repository.name);
    let mut line = line.ok_or_else(|| {
        failure!("'name' must be a whole line of sources.list, such as 'deb URL SUITE main'")
    })?;
    line.is_enabled &= repository.is_enabled();
    line.suite = repository.dist.as_ref().map_or(line.suite, ToString::to_string);
    if let Some(components) = &repository.comps {
        line.components = components.split(',').map(|name| name.trim().into()).collect();
    }
    if let Some(architectures) = &repository.architectures {
        line.options.retain(|option| !option.starts_with("arch="));
        line.options.insert(0, format!("arch={architectures}"));
    }
    if !repository.comments.is_empty() {
        line.comment = repository.comments.iter().map(|line| &**line).collect::<Vec<_>>().join(" ");
    }
    Ok(line)
}

/// The text with `wanted` in place of its repository's first line, and without the others.
fn edited(
    text: &str,
    repository: &SourceLine,
    wanted: &mut Option<SourceLine>,
    is_clean: bool,
) -> String {
    let edit = |line: &str| match SourceLine::parse(line) {
        Some(old) if old.is_same_repository(repository) => match wanted.take() {
            Some(new) if old.satisfies(&new) => line.into(),
            None if !old.is_enabled => line.into(),
            new => new.map(|new| new.to_string()).unwrap_or_default(),
        },
        Some(old) if is_clean && old.is_enabled => String::new(),
        _ => line.to_owned(),
    };
    text.split_inclusive('\n').map(edit).collect()
}

/// The plans that add or remove an apt repository: one for its key, and one for each changed list.
pub fn parts<'a>(
    context: &'a Context,
    repository: &'a Repository,
    is_wanted: bool,
) -> Result<Parts<'a>> {
    let mut lists = files_in(context, FOLDER, "list")?;
    lists.extend(
        context.files().read_text(Path::new(MAIN_LIST))?.map(|text| (MAIN_LIST.into(), text)),
    );
    let stanzas = files_in(context, FOLDER, "sources")?;
    if let Some(ppa) = repository.ppa.as_deref().or(repository.name.strip_prefix("ppa:")) {
        return Ok(vec![(
            "ppa".into(),
            plan_ppa(context, ppa, lists.iter().chain(&stanzas), is_wanted),
        )]);
    }
    let line = wanted_line(repository)?;
    let home = repository.file.clone().unwrap_or(MAIN_LIST.into());
    let mut wanted = is_wanted.then(|| line.clone());
    match stanzas.iter().find(|(_, text)| line.is_in_stanzas(text)) {
        Some(_) if is_wanted && line.is_enabled => wanted = None,
        Some((path, _)) => {
            fail!("{} has this repository, and the deb822 format is not edited", path.display())
        }
        None if home.extension().is_some_and(|found| found == "sources") && is_wanted => {
            fail!("the deb822 format is not written; name a .list file, or use file.managed")
        }
        None => {}
    }
    if lists.iter().all(|(path, _)| *path != home) {
        lists.push((home.clone(), context.files().read_text(&home)?.unwrap_or_default()));
    }
    let mut texts: Vec<(PathBuf, String, String)> = Vec::new();
    for (path, old) in lists {
        let new =
            edited(&old, &line, &mut wanted, is_wanted && repository.clean_file && path == home);
        texts.push((path, old, new));
    }
    if let Some((line, (.., text))) = wanted.zip(texts.iter_mut().find(|(path, ..)| *path == home))
    {
        *text = terminated(text) + &line.to_string();
    }
    texts.retain(|(_, old, new)| old != new);
    // A repository is of no use without its key, so a key that cannot be had changes nothing.
    let key =
        is_wanted.then(|| keys::plan(context, repository, &line, !texts.is_empty())).transpose()?;
    let lists = texts.into_iter().map(|(path, _, text)| rewrite(context, path, text));
    Ok(key.map(|key| ("key".into(), Ok(key))).into_iter().chain(lists).collect())
}

fn plan_ppa<'a, 'b>(
    context: &'a Context,
    ppa: &'a str,
    files: impl Iterator<Item = &'b (PathBuf, String)>,
    is_wanted: bool,
) -> Result<Plan<'a>> {
    let ppa = ppa.trim_start_matches("ppa:");
    let is_its = |line: &str| {
        !line.starts_with('#')
            && line.contains("ppa.launchpad")
            && line.contains(&format!("/{ppa}/"))
    };
    if files.flat_map(|(_, text)| text.lines()).any(is_its) == is_wanted {
        return Plan::unchanged("");
    }
    Plan::change("It", "changed", map! { ppa => is_wanted }, move |_| {
        context
            .program("add-apt-repository")
            .arg("-y")
            .flag("--remove", !is_wanted)
            .arg(format!("ppa:{ppa}"))
            .finish()
    })
}
