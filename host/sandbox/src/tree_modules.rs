//! Finds which files of a root's `_modules`, `_states` and their like may define which modules,
//! without running Python.

use hostctl_roots::View;
use hostctl_sdk::EntryKind;
use indexmap::IndexMap;

use crate::Callable;
use crate::problem::Failure;
use crate::shared::Shared;

/// A Python file, with its environment. `None` stands for the render's own.
pub type ModuleFile = (Option<String>, String);

/// Each module's name, with the files that may load under it. The one that wins comes first.
pub type TreeModules = IndexMap<String, Vec<ModuleFile>>;

pub const GRAINS: &str = "_grains/";

pub fn folder_of(kind: Callable) -> &'static str {
    match kind {
        Callable::Function => "_modules/",
        Callable::State => "_states/",
        Callable::Runner => "_runners/",
        Callable::Renderer => "_renderers/",
        Callable::ExternalPillar => "_pillar/",
    }
}

/// Whether a folder has anything in it, in `base` or in this environment. No read is recorded.
pub fn is_in_use(view: &View, folder: &str, environment: &str) -> bool {
    let has_entries = |named| view.entries(named, folder).is_ok_and(|all| !all.is_empty());
    has_entries("base") || (environment != "base" && has_entries(environment))
}

/// Guesses generously which names each file may load under, so that Python starts only for those.
pub fn find(render: &Shared, folder: &str, own_environment: &str) -> Result<TreeModules, Failure> {
    let mut modules = TreeModules::new();
    for environment in render.code_environments(own_environment) {
        let named = (environment != own_environment).then(|| environment.to_owned());
        for (path, kind) in render.entries(environment, folder)? {
            let stem = stem_of(&path[folder.len()..]).filter(|_| kind == EntryKind::File);
            let Some(stem) = stem else { continue };
            let file = render.read_file(environment, &path)?;
            let source = String::from_utf8_lossy(file.as_ref().map_or(&[], |file| &file.content));
            for name in virtual_names(&source).chain([stem]) {
                modules.entry(name.into()).or_default().insert(0, (named.clone(), path.clone()));
            }
        }
    }
    Ok(modules)
}

/// Whether the file at this path within its folder may load under `name`.
pub fn may_load_as(path: &str, source: &[u8], name: &str) -> bool {
    let source = String::from_utf8_lossy(source);
    stem_of(path).is_some_and(|stem| virtual_names(&source).chain([stem]).any(|own| own == name))
}

/// The module name in a path: `a`, for `a.py` and for `a/__init__.py`.
fn stem_of(path: &str) -> Option<&str> {
    let stem = path.strip_suffix("/__init__.py").or(path.strip_suffix(".py"))?;
    (!stem.contains('/') && !stem.starts_with('_')).then_some(stem)
}

fn virtual_names(source: &str) -> impl Iterator<Item = &str> {
    let is_declaration = |line: &&str| {
        line.trim_start().starts_with("__virtualname__") || line.starts_with("__virtual_aliases__")
    };
    let returned = source
        .lines()
        .skip_while(|line| !line.starts_with("def __virtual__"))
        .enumerate()
        .take_while(|(index, line)| {
            *index == 0 || line.is_empty() || line.starts_with([' ', '\t', '#'])
        })
        .map(|(_, line)| line)
        .filter(|line| line.contains("return"));
    let lines = source.lines().filter(is_declaration).chain(returned);
    lines.flat_map(|line| line.split(['\'', '"']).skip(1).step_by(2))
}
