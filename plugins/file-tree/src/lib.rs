//! The `file_tree` external pillar: folders become maps, and files become their values.

use hostctl_data::glob;
use hostctl_data::merge::{Strategy, merge};
use hostctl_sdk::{
    Diagnostic, EntryKind, Host, Map, PillarRequest, Rendered, Result, Source, Table, Value,
};
use serde::Deserialize;

hostctl_sdk::export_pillar!(compile);

#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
struct Config {
    /// The host finds these from `root_dir`, and shows each as an environment.
    directories: Vec<String>,
    follow_dir_links: bool,
    keep_newline: Option<KeepNewline>,
    template: bool,
    render_default: Option<String>,
    renderer_blacklist: Option<Vec<String>>,
    renderer_whitelist: Option<Vec<String>>,
    #[serde(rename = "debug")]
    _debug: bool,
}

#[derive(Deserialize)]
#[serde(untagged, expecting = "expected true, false or a list of patterns")]
enum KeepNewline {
    All(bool),
    Matching(Vec<String>),
}

pub fn compile(request: PillarRequest, host: &'static dyn Host) -> Result<Rendered> {
    let config: Config = request.config.parse()?;
    let id = request.minion_id;
    if id.contains('/') || matches!(id.as_str(), "" | "." | "..") {
        return Err("the minion's id cannot be the name of a folder".into());
    }
    let groups = host.lookup(Table::Opts, &["nodegroups"]).unwrap_or_default();
    let mut folders = Vec::new();
    for name in groups.as_map().into_iter().flat_map(Map::keys) {
        if host.call("match.compound", vec![format!("N@{name}").into()], Map::new())?.is_truthy() {
            folders.push(format!("nodegroups/{name}/"));
        }
    }
    folders.sort();
    folders.push(format!("hosts/{id}/"));

    let mut pillar = Map::new();
    for directory in &config.directories {
        let tree = Tree { config: &config, host, directory };
        for folder in &folders {
            merge(&mut pillar, tree.read(folder)?, Strategy::Recurse);
        }
    }
    Ok(Rendered::data(pillar))
}

struct Tree<'a> {
    config: &'a Config,
    host: &'a dyn Host,
    directory: &'a str,
}

impl Tree<'_> {
    fn read(&self, folder: &str) -> Result<Map> {
        let (mut data, mut unfollowed) = (Map::new(), Vec::new());
        for (path, kind) in self.host.entries(Some(self.directory), folder)? {
            if unfollowed.iter().any(|link| path.starts_with(link)) {
                continue;
            }
            let inner = &path[folder.len()..];
            let value = match kind {
                EntryKind::File => self.content(&path, inner)?,
                EntryKind::Folder | EntryKind::LinkedFolder => Map::new().into(),
                EntryKind::Unreadable => {
                    self.host.read_file(Some(self.directory), &path)?;
                    return Err(format!("'{path}' cannot be read").into());
                }
            };
            if kind == EntryKind::LinkedFolder && !self.config.follow_dir_links {
                unfollowed.push(format!("{path}/"));
            }
            let (parents, name) = inner.rsplit_once('/').unwrap_or(("", inner));
            let parent = parents.split_terminator('/').try_fold(&mut data, |here, name| {
                if let Value::Map(inner) = here.get_mut(name)? { Some(inner) } else { None }
            });
            parent.expect("a folder is listed before its entries").insert(name, value);
        }
        Ok(data)
    }

    fn content(&self, path: &str, inner: &str) -> Result<Value> {
        let mut bytes = self.host.read_file(Some(self.directory), path)?.unwrap_or_default();
        // Salt matches a file at the top as `./name`.
        let shown = if inner.contains('/') { inner.into() } else { format!("./{inner}") };
        let keeps_newline = match &self.config.keep_newline {
            Some(KeepNewline::Matching(patterns)) => {
                patterns.iter().any(|pattern| glob::matches(pattern, &shown))
            }
            other => matches!(other, Some(KeepNewline::All(true))),
        };
        bytes.pop_if(|last| *last == b'\n' && !keeps_newline);
        let failed = |error: Diagnostic| error.during(format_args!("cannot render '{path}'"));
        match String::from_utf8(bytes) {
            Ok(text) if self.config.template => self.render(&text).map_err(failed),
            Ok(text) => Ok(text.into()),
            Err(_) if self.config.template => Err(failed("it is not UTF-8 text".into())),
            Err(raw) => Ok(Value::Bytes(raw.into_bytes())),
        }
    }

    fn render(&self, text: &str) -> Result<Value> {
        let Config { render_default, renderer_blacklist, renderer_whitelist, .. } = self.config;
        let shebang = text.lines().next().and_then(|line| line.strip_prefix("#!"));
        let pipeline = shebang.filter(|line| !line.starts_with('/')).or(render_default.as_deref());
        let pipeline = pipeline.ok_or("it has no `#!` line, and render_default is not set")?;
        for name in pipeline.split('|').filter_map(|stage| stage.split_whitespace().next()) {
            let has_name = |names: &Vec<String>| names.iter().any(|listed| listed == name);
            if renderer_blacklist.iter().any(has_name)
                || renderer_whitelist.iter().any(|names| !names.is_empty() && !has_name(names))
            {
                return Err(format!("the config of file_tree forbids the renderer '{name}'").into());
            }
        }
        let source = Source::Text(text);
        Ok(self.host.render(pipeline, Some(self.directory), source, &Map::new())?.into())
    }
}
