//! apt's repositories.

use std::path::{Path, PathBuf};

use hostctl_lowstate::{Result, fail, failure};
use hostctl_value::map;

use super::source_file::SourceFile;
use super::source_line::SourceLine;
use super::{Parts, Repository, files_in, keys, rewrite};
use crate::context::Context;
use crate::plan::Plan;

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
        line.set_option("arch", architectures);
    }
    if !repository.comments.is_empty() {
        line.comment = repository.comments.iter().map(|line| &**line).collect::<Vec<_>>().join(" ");
    }
    Ok(line)
}

/// What is left of `old` without the components and architectures that `unwanted` names. As in
/// Salt, a line with architectures and one without are different repositories here.
fn without(old: SourceLine, unwanted: &SourceLine) -> Vec<SourceLine> {
    let (own, named) = (old.architectures(), unwanted.architectures());
    if !old.is_enabled || !old.overlaps(unwanted) || own.is_empty() != named.is_empty() {
        return vec![old];
    }
    let others = own.difference(&named).copied().collect::<Vec<_>>().join(",");
    let is_named = |name: &String| unwanted.components.contains(name);
    let for_others = (!others.is_empty()).then(|| {
        let mut line = old.with_components(is_named).unwrap_or(old.clone());
        line.set_option("arch", &others);
        line
    });
    old.with_components(|name| !is_named(name)).into_iter().chain(for_others).collect()
}

/// Puts `wanted` in place of the first line that overlaps it, or else at the end of the file `home`.
/// The other components of such lines stay.
fn place(files: &mut [SourceFile], wanted: &SourceLine, home: usize) -> Result {
    let mut is_placed = false;
    for file in files.iter_mut() {
        let is_deb822 = file.is_deb822;
        for entry in &mut file.entries {
            let edit = |old: SourceLine| {
                if !old.overlaps(wanted) || (is_placed && !old.is_enabled) {
                    return vec![old];
                }
                let new = (!std::mem::replace(&mut is_placed, true))
                    .then(|| if is_deb822 { for_stanza(wanted, &old) } else { wanted.clone() });
                if new.as_ref().is_some_and(|new| old.satisfies(new)) {
                    return vec![old];
                }
                old.with_components(|name| !wanted.components.contains(name))
                    .into_iter()
                    .chain(new)
                    .collect()
            };
            entry.lines = std::mem::take(&mut entry.lines).into_iter().flat_map(edit).collect();
        }
    }
    if !is_placed {
        if !files[home].is_deb822
            && wanted.option("signed-by").is_some_and(|key| key.contains(char::is_whitespace))
        {
            fail!(
                "a .sources file has this repository with a key that one line cannot hold; name such a 'file'"
            );
        }
        files[home].add(wanted.clone());
    }
    Ok(())
}

/// A stanza keeps the fields that the state does not name, and has no place for a comment.
fn for_stanza(wanted: &SourceLine, old: &SourceLine) -> SourceLine {
    let mut new =
        SourceLine { options: old.options.clone(), comment: String::new(), ..wanted.clone() };
    wanted
        .options
        .iter()
        .filter_map(|option| option.split_once('='))
        .for_each(|(name, value)| new.set_option(name, value));
    new
}

/// apt stops working if two lines for one `Release` file differ in `signed-by`. The state's key
/// goes to the other lines, and a state without one takes theirs.
fn agree_on_key(files: &mut [SourceFile], wanted: &mut SourceLine) {
    let mut others = files
        .iter_mut()
        .flat_map(SourceFile::lines)
        .filter(|line| line.is_enabled && line.shares_release(wanted));
    if let Some(key) = wanted.option("signed-by") {
        return others.for_each(|line| line.set_option("signed-by", key));
    }
    let stays = |line: &SourceLine| {
        !line.overlaps(wanted)
            || line.components.iter().any(|name| !wanted.components.contains(name))
    };
    if let Some(key) =
        others.find_map(|line| line.option("signed-by").filter(|_| stays(line)).map(String::from))
    {
        wanted.set_option("signed-by", &key);
    }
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
    // A formula may remove a repository by the name that it has on Red Hat, which no list can hold.
    if !is_wanted && SourceLine::parse(&repository.name).is_none() {
        return Ok(vec![]);
    }
    let line = wanted_line(repository)?;
    let mut files: Vec<_> = lists
        .into_iter()
        .chain(stanzas)
        .map(|(path, text)| SourceFile::parse(path, &text))
        .collect();
    if is_wanted {
        let path: PathBuf = repository.file.clone().unwrap_or(MAIN_LIST.into());
        let home = files.iter().position(|file| file.path == path).unwrap_or(files.len());
        if home == files.len() {
            let text = context.files().read_text(&path)?.unwrap_or_default();
            files.push(SourceFile::parse(path, &text));
        }
        for entry in files[home].entries.iter_mut().filter(|_| repository.clean_file) {
            let is_exact = |old: &SourceLine| {
                old.overlaps(&line)
                    && old.components.iter().all(|name| line.components.contains(name))
            };
            entry.lines.retain(|old| !old.is_enabled || is_exact(old));
        }
        let mut wanted = line.clone();
        if wanted.is_enabled {
            agree_on_key(&mut files, &mut wanted);
        }
        place(&mut files, &wanted, home)?;
    } else {
        for entry in files.iter_mut().flat_map(|file| &mut file.entries) {
            entry.lines = std::mem::take(&mut entry.lines)
                .into_iter()
                .flat_map(|old| without(old, &line))
                .collect();
        }
    }
    let texts: Vec<_> =
        files.into_iter().filter_map(|file| Some((file.edited_text()?, file.path))).collect();
    // A repository is of no use without its key, so a key that cannot be had changes nothing.
    let key =
        is_wanted.then(|| keys::plan(context, repository, &line, !texts.is_empty())).transpose()?;
    let lists = texts.into_iter().map(|(text, path)| rewrite(context, path, text));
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
