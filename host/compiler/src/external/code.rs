//! Finds the site's own Python for an external pillar that the config names.

use std::path::{Path, PathBuf};

use hostctl_roots::{Layer, Layout, Roots, View};
use hostctl_sandbox::{Problem, may_load_as};
use hostctl_value::{Map, Value};

use crate::Site;

/// The folders whose code an external pillar can use, as the state root names them.
const FOLDERS: [&str; 3] = ["_pillar/", "_modules/", "_utils/"];

impl Site {
    /// The Python files for the source at `index`, by their paths as the state root would have them.
    /// There are none unless one of them may define the source.
    pub fn pillar_code(&self, index: usize) -> Result<&Map, Problem> {
        let name = &self.config.sources().nth(index).expect("the index is of a source").name;
        self.pillar_code[index].get_or_init(|| find(self, name)).as_ref().map_err(Clone::clone)
    }
}

fn find(site: &Site, name: &str) -> Result<Map, Problem> {
    let config = site.config();
    let defines = |(path, content): (&Value, &Value)| match (path.as_str(), content) {
        (Some(path), Value::Bytes(source)) => {
            path.strip_prefix(FOLDERS[0]).is_some_and(|path| may_load_as(path, source, name))
        }
        _ => false,
    };
    let mut code = Map::new();
    for directory in config.list("pillar_dirs").iter().rev() {
        code.extend(in_directory(site, Path::new(directory), FOLDERS[0])?);
    }
    for (top, folder) in
        config.extension_modules().iter().flat_map(|top| FOLDERS.map(|folder| (top, folder)))
    {
        code.extend(in_directory(site, &top.join(&folder[1..]), folder)?);
    }
    // Code from the state tree gets to see pillar only where the operator's own has no such source.
    if !code.iter().any(defines) {
        code = Map::new();
        for environment in ["base"].into_iter().chain(config.name("saltenv")) {
            for folder in FOLDERS {
                code.extend(python_in(site.state_root(), environment, folder, "")?);
            }
        }
    }
    Ok(if code.iter().any(defines) { code } else { Map::new() })
}

/// Reads a directory as a root, so that no link leads out of it.
fn in_directory(site: &Site, directory: &Path, folder: &str) -> Result<Map, Problem> {
    let layout = Layout {
        pillar: vec![("base".into(), vec![Layer::Directory(PathBuf::from(directory))])],
        max_file_size: site.config().limits.file as u64,
        is_confined: site.caches.is_confined,
        ..Layout::default()
    };
    python_in(Roots::open(&layout).map_err(Problem::new)?.pillar.view(), "base", "", folder)
}

/// The Python files whose paths start with `prefix`, each with `folder` put before its path.
fn python_in(view: &View, environment: &str, prefix: &str, folder: &str) -> Result<Map, Problem> {
    let mut files = Map::new();
    for path in view
        .paths(environment, prefix)
        .map_err(Problem::new)?
        .iter()
        .filter(|path| path.ends_with(".py"))
    {
        let file = view.read(environment, path).map_err(Problem::new)?;
        files.extend(
            file.map(|file| (format!("{folder}{path}"), Value::Bytes(file.content.clone()))),
        );
    }
    Ok(files)
}
