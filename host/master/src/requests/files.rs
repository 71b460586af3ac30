//! The file server. It has only the state root, without any repository's history.

use std::sync::Arc;
use std::time::{Duration, Instant, SystemTime};

use hostctl_compiler::Site;
use hostctl_roots::{EntryKind, Stream, View, is_history};
use hostctl_tenants::Tenant;
use hostctl_value::{Map, Value, map};
use hostctl_wire::msgpack::text_in;

use crate::error::{invalid, of_tree};
use crate::{Master, Result};

const PIECE: u64 = 1 << 20;
/// How long one reading of the roots serves. A job or a request for pillar always makes a new one.
const READING_LIFETIME: Duration = Duration::from_secs(1);
const REGULAR_FILE: u32 = 0o100_000;

/// The file that a connection is fetching. A minion does not verify what it gets, so each piece
/// must be of the same version.
pub struct Download {
    name: (String, String),
    stream: Stream,
    modified: Option<SystemTime>,
}

fn environment_in(load: &Value) -> String {
    load.get("saltenv").filter(|name| !name.is_null()).map_or("base".into(), Value::to_string)
}

/// The environment and the path that a request names.
fn name_in(load: &Value) -> Result<(String, String)> {
    let path = text_in(load, "path")?;
    let (path, environment) = match path.split_once("?saltenv=") {
        Some((path, environment)) => (path, environment.into()),
        None => (path, environment_in(load)),
    };
    Ok((environment, path.strip_prefix('|').unwrap_or(path).into()))
}

/// The site that may have this environment, which may be one that exists only when it is asked for.
fn site_with(tenant: &Tenant, environment: &str, asked: Instant) -> Result<Arc<Site>> {
    let site = tenant.site(&[None, None], asked).map_err(of_tree)?;
    if site.state_root().has_environment(environment) {
        return Ok(site);
    }
    Ok(tenant.site(&[Some(environment.into()), None], asked).unwrap_or(site))
}

/// What cannot be read looks missing, so that nothing is learnt of what is outside the root.
fn open(root: &View, (environment, path): &(String, String)) -> Option<Stream> {
    (!path.starts_with('/') && !is_history(path)).then(|| root.open(environment, path).ok()?)?
}

fn describe(
    tenant: &Tenant,
    command: &str,
    name: &(String, String),
    asked: Instant,
) -> Result<Value> {
    let (site, (environment, path)) = (site_with(tenant, &name.0, asked)?, name);
    Ok(match (command, open(site.state_root(), name)) {
        ("_file_find", None) => map! { "path" => "", "rel" => "" }.into(),
        ("_file_find", Some(file)) => {
            let status =
                vec![i64::from(REGULAR_FILE | file.mode), 0, 0, 1, 0, 0, file.size as i64, 0, 0, 0];
            map! { "path" => path, "rel" => path, "stat" => status }.into()
        }
        // A minion takes only the empty text for "missing".
        (_, None) => "".into(),
        (_, Some(_)) => {
            let content = site
                .state_root()
                .content_of(environment, path, &tenant.digests)
                .map_err(of_tree)?;
            content.map_or("".into(), |(digest, _)| {
                map! { "hash_type" => "sha256", "hsum" => digest }.into()
            })
        }
    })
}

fn list(root: &View, command: &str, environment: &str, prefix: &str) -> Result<Value> {
    let mut entries = match root.entries(environment, prefix) {
        Err(hostctl_roots::ReadError::Outside { .. }) => vec![],
        entries => entries.map_err(of_tree)?,
    };
    entries.retain(|(path, _)| !is_history(path));
    let of_kinds = |kinds: &[EntryKind]| -> Vec<&str> {
        entries.iter().filter(|(_, kind)| kinds.contains(kind)).map(|(path, _)| &**path).collect()
    };
    let folders = || of_kinds(&[EntryKind::Folder, EntryKind::LinkedFolder]).into_iter();
    Ok(match command {
        "_file_list" => of_kinds(&[EntryKind::File]).into(),
        "_dir_list" => {
            let top = (prefix.is_empty() && root.has_environment(environment)).then_some(".");
            top.into_iter().chain(folders()).collect()
        }
        "_file_list_emptydirs" => {
            let parents: std::collections::HashSet<_> =
                entries.iter().filter_map(|(path, _)| Some(path.rsplit_once('/')?.0)).collect();
            folders().filter(|folder| !parents.contains(folder)).collect()
        }
        _ => {
            let (mut links, above) = (Map::new(), prefix.rsplit_once('/').unwrap_or_default().0);
            for folder in (!entries.is_empty()).then_some(above).into_iter().chain(folders()) {
                for (name, target) in root.links(environment, folder).map_err(of_tree)? {
                    let path = if folder.is_empty() { name } else { format!("{folder}/{name}") };
                    links.extend(path.starts_with(prefix).then_some((path, target)));
                }
            }
            links.into()
        }
    })
}

impl Download {
    fn piece(&mut self, offset: u64) -> Result<Vec<u8>> {
        let length = self.stream.size.saturating_sub(offset).min(PIECE);
        let piece = self.stream.piece(offset, length).map_err(of_tree)?;
        if piece.len() as u64 != length || self.stream.modified().map_err(of_tree)? != self.modified
        {
            return Err(of_tree(format!("'{}' changed while it was being sent", self.name.1)));
        }
        Ok(piece)
    }
}

impl Master {
    fn reading_time(&self) -> Instant {
        let last_job = *self.last_job.lock();
        Instant::now().checked_sub(READING_LIFETIME).map_or(last_job, |time| time.max(last_job))
    }

    /// Answers each request of the file server but `_serve_file`.
    pub(crate) async fn about_files(&self, load: Value) -> Result<Value> {
        let asked = self.reading_time();
        self.in_turn(move |tenant, _| match text_in(&load, "cmd")? {
            "_file_envs" => {
                Ok(site_with(tenant, "base", asked)?.state_root().environments().collect())
            }
            command @ ("_file_hash" | "_file_find") => {
                describe(tenant, command, &name_in(&load)?, asked)
            }
            command => {
                let (environment, prefix) =
                    (environment_in(&load), text_in(&load, "prefix").unwrap_or_default());
                list(
                    site_with(tenant, &environment, asked)?.state_root(),
                    command,
                    &environment,
                    prefix.trim_matches('/'),
                )
            }
        })
        .await
    }

    pub(super) async fn file_piece(
        &self,
        load: Value,
        download: &mut Option<Download>,
    ) -> Result<Value> {
        let (name, asked) = (name_in(&load)?, self.reading_time());
        let offset =
            load.get("loc").and_then(Value::as_int).and_then(|offset| u64::try_from(offset).ok());
        let offset = offset.ok_or_else(|| invalid("its 'loc' is no offset"))?;
        let answer =
            |data, path: &str| map! { "data" => Value::Bytes(data), "dest" => path }.into();
        let begun = download.take().filter(|begun| offset > 0 && begun.name == name);
        match &begun {
            Some(begun) if offset >= begun.stream.size => return Ok(answer(vec![], &name.1)),
            None if offset > 0 => {
                return Err(invalid(format!("this connection has not begun '{}'", name.1)));
            }
            _ => {}
        }
        let read = self.in_turn(move |tenant, _| {
            let mut download = match begun {
                Some(begun) => begun,
                None => {
                    let site = site_with(tenant, &name.0, asked)?;
                    let Some(stream) = open(site.state_root(), &name) else { return Ok(None) };
                    Download { modified: stream.modified().map_err(of_tree)?, name, stream }
                }
            };
            Ok(Some((download.piece(offset)?, download)))
        });
        Ok(match read.await? {
            Some((piece, rest)) => answer(piece, &download.insert(rest).name.1),
            None => answer(vec![], ""),
        })
    }
}
