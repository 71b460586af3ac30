//! The `cp` module, which brings files from the tree or a web server to the machine.

use std::path::{Path, PathBuf};

use hostctl_data::path::{normalize, salt_url};
use hostctl_lowstate::{Request, Result, Returned, fail};
use hostctl_system::Algorithm;
use hostctl_system::files::{Access, Links, Mode};
use hostctl_value::{Map, Value, map};

use super::file::write::Write;
use crate::ask::Ask;
use crate::context::Context;
use crate::function::{Function, OnTarget, command, in_guest};
use crate::module::Module;
use crate::signature::Bound;
use crate::sources::Source;

pub const MODULE: Module = Module {
    functions: &[
        fetching("cp.cache_dir", "path, saltenv=None", |context, arguments| {
            let cache = |url: String| store(context, &Source::at(&url)?, None, true);
            let paths = files_under(context, &arguments)?.into_iter().map(|(_, url)| cache(url));
            Ok(paths.collect::<Result<Value>>()?.into())
        }),
        fetching("cp.cache_file", "path, saltenv=None", |context, arguments| {
            Ok(store(context, &source(&arguments, "path")?, None, true)?.into())
        }),
        fetching("cp.get_dir", "path, dest, saltenv=None", get_dir),
        fetching(
            "cp.get_file",
            "path, dest, saltenv=None, makedirs=False",
            |context, arguments| {
                require_tree(arguments.text("path")?)?;
                get(context, arguments, "".into())
            },
        ),
        in_guest("cp.get_file_str", "path, saltenv=None"),
        fetching(
            "cp.get_url",
            "path, dest='', saltenv=None, makedirs=False",
            |context, arguments| get(context, arguments, false.into()),
        ),
        fetching("cp.hash_file", "path, saltenv=None", |context, arguments| {
            let Some(fetched) = source(&arguments, "path")?.open(context, true)? else {
                return Ok("".into());
            };
            let digest = Algorithm::SHA256.digest(fetched.content.reader()?)?;
            Ok(map! { "hsum" => digest, "hash_type" => "sha256" }.into())
        }),
        in_guest("cp.list_master", "saltenv=None, prefix=''"),
        in_guest("cp.list_master_dirs", "saltenv=None, prefix=''"),
        in_guest("cp.list_states", "saltenv=None, prefix=''"),
    ],
    ..Module::EMPTY
};

const fn fetching(name: &'static str, signature: &'static str, run: OnTarget) -> Function {
    command(name, signature, run).asking(&[Ask::FilesInCall])
}

/// The source that an argument names, in the environment that `saltenv` does.
pub fn source(arguments: &Bound, key: &str) -> Result<Source> {
    let url = arguments.text(key)?;
    match arguments["saltenv"]
        .as_str()
        .filter(|_| salt_url(url).is_some_and(|(_, named)| named.is_none()))
    {
        Some(environment) => Source::at(&format!("{url}?saltenv={environment}")),
        None => Source::at(url),
    }
}

/// Where a source is kept in the `cachedir`, which is where Salt keeps it.
fn cached(context: &Context, source: &Source) -> PathBuf {
    let usual = context.run.settings.opts.text("saltenv").unwrap_or("base");
    let (kind, environment, path) = match (salt_url(&source.url), url::Url::parse(&source.url)) {
        (Some((path, named)), _) => ("files", named.unwrap_or(usual), path.into()),
        (_, url) => {
            let place = url.map(|url| [url.host_str().unwrap_or_default(), url.path()].concat());
            ("extrn_files", usual, place.unwrap_or_default())
        }
    };
    let inside = normalize(&format!("/{environment}/{path}"));
    context
        .run
        .settings
        .path("cachedir", "/var/cache/salt/minion")
        .join(kind)
        .join(inside.trim_start_matches('/'))
}

/// Copies a source to `target` or else to the cache. Gives the path, or false if there is no source.
fn store(
    context: &Context,
    source: &Source,
    target: Option<PathBuf>,
    makedirs: bool,
) -> Result<Value> {
    let Some(fetched) = source.open(context, true)? else { return Ok(false.into()) };
    if let Some(path) = source.local_path().filter(|_| target.is_none()) {
        return Ok(path.display().to_string().into());
    }
    let access = if target.is_none() { Access::mode(0o600) } else { Access::default() };
    let dir_mode = target.is_none().then_some(Mode(0o700));
    let path = target.unwrap_or_else(|| cached(context, source));
    Write { makedirs, access, dir_mode, ..Write::new(&path, fetched.content).showing(false) }
        .now(context)?;
    Ok(path.display().to_string().into())
}

fn require_tree(url: &str) -> Result {
    if salt_url(url).is_none() {
        fail!("'path' must be a salt:// URL");
    }
    Ok(())
}

/// Copies `path` to `dest`. Gives `missing` if there is no such source.
fn get(context: &Context, arguments: Bound, missing: Value) -> Result<Returned> {
    let source = source(&arguments, "path")?;
    if arguments["dest"].is_null() {
        return Ok(source.fetch(context)?.into_text(source.file_name())?.into());
    }
    let is_folder =
        |path: &Path| context.files().is_dir(path) || arguments["dest"].to_string().ends_with('/');
    let target = arguments.get::<Option<PathBuf>>("dest")?;
    let target =
        target.map(|path| if is_folder(&path) { path.join(source.file_name()) } else { path });
    if let Some(path) = target.as_ref().filter(|_| !arguments.flag("makedirs"))
        && context.files().find(path, Links::Keep)?.is_none()
    {
        return Ok(false.into());
    }
    let path = store(context, &source, target, arguments.flag("makedirs"))?;
    Ok(if path.is_truthy() { path } else { missing }.into())
}

/// Each file under the folder in `path`, by its path from the folder's parent, with its URL.
fn files_under(context: &Context, arguments: &Bound) -> Result<Vec<(String, String)>> {
    let url = source(arguments, "path")?.url;
    require_tree(&url)?;
    let (folder, query) = url.split_at(url.find('?').unwrap_or(url.len()));
    let folder = folder.trim_end_matches('/');
    let listing = context.ask(Request::Listing { url: url.clone(), keep_links: false })?;
    let files = listing
        .as_map()
        .into_iter()
        .flat_map(Map::iter)
        .filter(|(_, kind)| kind.as_str() == Some("file"));
    let name = folder.rsplit('/').next().unwrap_or_default();
    Ok(files
        .map(|(path, _)| (format!("{name}/{path}"), format!("{folder}/{path}{query}")))
        .collect())
}

fn get_dir(context: &Context, arguments: Bound) -> Result<Returned> {
    let target = arguments.get::<PathBuf>("dest")?;
    let copy = |(path, url): (String, String)| {
        store(context, &Source::at(&url)?, Some(target.join(path)), true)
    };
    Ok(files_under(context, &arguments)?.into_iter().map(copy).collect::<Result<Value>>()?.into())
}
