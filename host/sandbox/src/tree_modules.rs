//! Finds which files of a root's `_modules` may define which modules, without running Python.

use hostctl_sdk::EntryKind;
use indexmap::IndexMap;

use crate::problem::Failure;
use crate::shared::Shared;

/// A Python file, in the environment `base` or, for `None`, in the render's own.
pub type ModuleFile = (Option<&'static str>, String);

/// Each module's name, with the files that may load under it. The one that wins comes first.
pub type TreeModules = IndexMap<String, Vec<ModuleFile>>;

/// Guesses generously which names each file may load under, so that Python starts only for those.
pub fn find(render: &Shared, own_environment: &str) -> Result<TreeModules, Failure> {
    let mut modules = TreeModules::new();
    for named in [Some("base"), None] {
        let environment = named.unwrap_or(own_environment);
        for (path, kind) in render.entries(environment, "_modules/")? {
            let Some(stem) = stem_of(&path).filter(|_| kind == EntryKind::File) else { continue };
            let file = render.read_file(environment, &path)?;
            let source = String::from_utf8_lossy(file.as_ref().map_or(&[], |file| &file.content));
            for name in virtual_names(&source).chain([stem]) {
                modules.entry(name.into()).or_default().insert(0, (named, path.clone()));
            }
        }
    }
    Ok(modules)
}

/// The module name in a path: `a`, for `_modules/a.py` and for `_modules/a/__init__.py`.
fn stem_of(path: &str) -> Option<&str> {
    let inside = path.strip_prefix("_modules/")?;
    let stem = inside.strip_suffix("/__init__.py").or(inside.strip_suffix(".py"))?;
    (!stem.contains('/')).then_some(stem)
}

fn virtual_names(source: &str) -> impl Iterator<Item = &str> {
    let declared = source.lines().filter(|line| line.starts_with("__virtualname__"));
    let returned = source
        .lines()
        .skip_while(|line| !line.starts_with("def __virtual__"))
        .skip(1)
        .take_while(|line| line.is_empty() || line.starts_with([' ', '\t', '#']))
        .filter(|line| line.contains("return"));
    declared.chain(returned).filter_map(|line| line.split(['\'', '"']).nth(1))
}
