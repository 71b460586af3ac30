//! All that a minion needs to render its own states, but for the files' content. It travels as
//! CBOR, which keeps pillar's bytes and the types of its keys.

use std::collections::BTreeMap;

use hostctl_minion::MinionData;
use hostctl_roots::{Described, EntryKind};
use hostctl_store::Installed;
use hostctl_value::{Map, Value, cbor, map};
use serde::Deserialize;

/// The settings that belong to a state tree. The server's go over the minion's.
pub const SHARED_SETTINGS: [&str; 17] = [
    "allow_undefined",
    "default_top",
    "env_order",
    "jinja_env",
    "jinja_lstrip_blocks",
    "jinja_sls_env",
    "jinja_trim_blocks",
    "master_tops_first",
    "nodegroups",
    "pillarenv",
    "prefer_salt",
    "renderer",
    "saltenv",
    "state_auto_order",
    "state_top",
    "state_top_saltenv",
    "top_file_merging_strategy",
];

const KINDS: [(&str, EntryKind); 4] = [
    ("file", EntryKind::File),
    ("folder", EntryKind::Folder),
    ("linked-folder", EntryKind::LinkedFolder),
    ("unreadable", EntryKind::Unreadable),
];
/// Above the largest `limits.depth`.
const MAX_DEPTH: usize = 1024;

pub struct Bundle {
    pub data: MinionData,
    pub settings: Map,
    /// Each environment's paths.
    pub files: Vec<(String, BTreeMap<String, Described>)>,
    /// The server's renderers and modules, by name.
    pub plugins: BTreeMap<String, Installed>,
}

#[derive(Deserialize)]
struct Entry {
    kind: String,
    sha256: Option<String>,
    mode: Option<u32>,
    link: Option<String>,
}

fn entry(Described { kind, content, link }: Described) -> Map {
    let mut entry =
        map! { "kind" => KINDS.iter().find(|(_, known)| *known == kind).map(|(name, _)| *name) };
    if let Some((digest, mode)) = content {
        entry.extend(map! { "sha256" => digest, "mode" => mode });
    }
    entry.extend(link.map(|target| ("link", target)));
    entry
}

/// A digest will be the name of a file.
fn is_digest(text: &str) -> bool {
    text.len() == 64 && text.bytes().all(|digit| digit.is_ascii_hexdigit())
}

fn described(Entry { kind, sha256, mode, link }: Entry) -> Option<Described> {
    let (_, kind) = KINDS.into_iter().find(|(name, _)| *name == kind)?;

    let content = if kind == EntryKind::File {
        Some((sha256.filter(|text| is_digest(text))?, mode?))
    } else {
        None
    };
    Some(Described { kind, content, link })
}

impl Bundle {
    pub fn encode(self) -> Vec<u8> {
        let Bundle { data: MinionData { pillar, grains, tops }, settings, files, plugins } = self;
        let pin = |(name, pin): (String, Installed)| {
            (name, map! { "format" => 1, "kind" => pin.kind.to_string(), "sha256" => pin.sha256 })
        };
        let listed = |(environment, paths): (String, BTreeMap<_, _>)| {
            (
                environment,
                paths.into_iter().map(|(path, each)| (path, entry(each))).collect::<Map>(),
            )
        };
        let files: Map = files.into_iter().map(listed).collect();
        cbor::encode_map(&map! {
            "pillar" => pillar, "grains" => grains, "tops" => tops, "settings" => settings, "files" => files,
            "plugins" => plugins.into_iter().map(pin).collect::<Map>(),
        })
    }

    /// Nothing, unless it is whole.
    pub fn decode(bytes: &[u8]) -> Option<Bundle> {
        let whole = cbor::decode(bytes, MAX_DEPTH, usize::MAX).ok()?;
        let part = |key| whole.get(key)?.as_map().cloned();
        let listed = |(environment, paths): (Value, Value)| {
            let paths = paths.parse::<BTreeMap<String, Entry>>().ok()?.into_iter();
            let paths = paths.map(|(path, each)| Some((path, described(each)?)));
            Some((environment.to_string(), paths.collect::<Option<_>>()?))
        };
        let mut settings = part("settings")?;
        settings.retain(|key, _| key.as_str().is_some_and(|key| SHARED_SETTINGS.contains(&key)));
        // A server of an earlier release has none.
        let plugins: BTreeMap<String, Installed> =
            whole.get("plugins").map_or(Ok(BTreeMap::new()), Value::parse).ok()?;
        plugins.values().all(|pin| is_digest(&pin.sha256)).then_some(())?;
        Some(Bundle {
            plugins,
            data: MinionData {
                pillar: part("pillar")?,
                grains: part("grains")?,
                tops: part("tops")?,
            },
            settings,
            files: part("files")?.into_iter().map(listed).collect::<Option<_>>()?,
        })
    }
}
