//! Tests that no large circle of files import each other, in the crates that grow the most.

use std::collections::{BTreeMap, BTreeSet};
use std::fs;
use std::path::Path;

use crate::workspace;

const MAX_CIRCLE: usize = 5;

/// The path of a module within its crate.
type Module = Vec<String>;

/// Each module of a crate, with its code and without its comments.
fn read_modules(folder: &Path, above: &[String], modules: &mut BTreeMap<Module, String>) {
    for path in fs::read_dir(folder).unwrap().map(|entry| entry.unwrap().path()) {
        let name = path.file_stem().unwrap().to_string_lossy().into_owned();
        let is_parent = ["mod", "lib"].contains(&&*name);
        let module: Module = above.iter().cloned().chain((!is_parent).then_some(name)).collect();
        if path.is_dir() {
            read_modules(&path, &module, modules);
        } else if path.extension().is_some_and(|extension| extension == "rs") {
            let text = fs::read_to_string(path).unwrap().replace("r#", "");
            let code = text.split("#[cfg(test)]").next().unwrap().lines();
            modules.insert(
                module,
                code.filter(|line| !line.trim().starts_with("//")).collect::<Vec<_>>().join("\n"),
            );
        }
    }
}

/// Every path in the code, with `a::{b, c}` spelled out.
fn paths_in(code: &str) -> Vec<Module> {
    let (mut paths, mut groups) = (Vec::new(), Vec::<String>::new());
    for piece in code.split_inclusive(|each: char| !each.is_alphanumeric() && !"_:".contains(each))
    {
        let word =
            piece.trim_end_matches(|each: char| !each.is_alphanumeric() && !"_:".contains(each));
        let path = groups.last().cloned().unwrap_or_default() + word;
        if piece.ends_with("::{") {
            groups.push(path);
            continue;
        }
        if !word.is_empty() && path.contains("::") {
            paths.push(path.split("::").map(String::from).collect());
        }
        if piece.ends_with('}') {
            groups.pop();
        }
    }
    paths
}

/// The module that defines what a path in `from` names, following re-exports.
fn resolve(modules: &BTreeMap<Module, String>, from: &Module, path: &[String]) -> Option<Module> {
    let (mut at, mut rest) = match path[0].as_str() {
        "crate" => (vec![], &path[1..]),
        _ => (from.clone(), path),
    };
    while let [next, later @ ..] = rest {
        let inner = [&at[..], std::slice::from_ref(next)].concat();
        match next.as_str() {
            "super" => _ = at.pop(),
            _ if modules.contains_key(&inner) => at = inner,
            _ if rest.len() == path.len() => return None,
            _ => {
                let exports =
                    modules[&at].split(';').filter(|item| item.trim().starts_with("pub use"));
                let export = exports.flat_map(paths_in).find(|export| export.last() == Some(next));
                return export.map_or(Some(at.clone()), |export| resolve(modules, &at, &export));
            }
        }
        rest = later;
    }
    Some(at)
}

/// The largest set of modules of which each leads to every other.
fn largest_circle(source: &Path) -> Vec<String> {
    let mut modules = BTreeMap::new();
    read_modules(source, &[], &mut modules);
    let imports_of = |(module, code): (&Module, &String)| {
        let imported =
            paths_in(code).into_iter().filter_map(|path| resolve(&modules, module, &path));
        (module.clone(), imported.collect::<BTreeSet<_>>())
    };
    let imports: BTreeMap<_, _> = modules.iter().map(imports_of).collect();
    let reached_from = |start: &Module| {
        let (mut reached, mut waiting) = (BTreeSet::new(), vec![start]);
        while let Some(module) = waiting.pop() {
            waiting.extend(imports[module].iter().filter(|next| reached.insert((*next).clone())));
        }
        reached
    };
    let reached: BTreeMap<_, _> =
        modules.keys().map(|module| (module, reached_from(module))).collect();
    let circle = |(module, others): (&&Module, &BTreeSet<Module>)| {
        others
            .iter()
            .filter(|other| reached[other].contains(*module))
            .map(|other| other.join("::"))
            .collect::<Vec<_>>()
    };
    reached.iter().map(circle).max_by_key(Vec::len).unwrap()
}

#[test]
fn no_more_than_a_handful_of_files_import_each_other() {
    for name in ["analysis", "compiler", "executor", "modules", "system"] {
        let circle = largest_circle(&workspace().join("host").join(name).join("src"));
        println!("{name}: {circle:?}");
        assert!(circle.len() <= MAX_CIRCLE, "these files of {name} form a circle: {circle:?}");
    }
}

#[test]
fn a_circle_is_found_through_groups_parents_and_re_exports() {
    let source = tempfile::tempdir().unwrap();
    fs::create_dir(source.path().join("b")).unwrap();
    for (file, code) in [
        ("lib.rs", "mod a; mod b; mod d;\npub use a::A;"),
        ("a.rs", "use crate::{b::{self, B}, d::D};"),
        ("b/mod.rs", "mod c;\npub fn f() { c::g() }"),
        ("b/c.rs", "fn g(_: super::super::A) {}"),
        ("d.rs", "// crate::A\nuse std::fs;"),
    ] {
        fs::write(source.path().join(file), code).unwrap();
    }
    assert_eq!(largest_circle(source.path()), ["a", "b", "b::c"]);
}
