//! What a component says about itself, read from its imports and exports without running it.

use std::fs;
use std::path::Path;

use anyhow::{Context, Result, bail};
use hostctl_store::Kind;
use hostctl_value::{Map, map};
use wit_component::DecodedWasm;

const PACKAGE: &str = "hostctl:plugin";
const CAPABILITIES: [&str; 5] = ["commands", "decryption", "http", "secrets", "sql"];

pub struct Component {
    pub wasm: Vec<u8>,
    pub sha256: String,
    pub kind: Kind,
    pub capabilities: Vec<&'static str>,
    version: String,
}

/// The interface and the version, for a name such as `hostctl:plugin/sql@1.1.0`.
fn in_contract(name: &str) -> Option<(&str, &str)> {
    name.strip_prefix(PACKAGE)?.strip_prefix('/')?.split_once('@')
}

impl Component {
    pub fn read(file: &Path) -> Result<Component> {
        let wasm = fs::read(file).with_context(|| format!("cannot read {}", file.display()))?;
        Component::parse(wasm).with_context(|| format!("{} is not a plugin", file.display()))
    }

    pub fn parse(wasm: Vec<u8>) -> Result<Component> {
        // A core module decodes too. Its header differs in this byte.
        let decoded = wit_component::decode(&wasm).ok().filter(|_| wasm.get(6) == Some(&1));
        let Some(DecodedWasm::Component(resolve, world)) = decoded else {
            bail!("it is not a WebAssembly component; `hostctl plugin build` makes one");
        };
        let world = &resolve.worlds[world];
        let [imports, exports] = [&world.imports, &world.exports]
            .map(|items| items.keys().map(|key| resolve.name_world_key(key)).collect::<Vec<_>>());
        // The Python plugin is of all three kinds, and counts as a renderer.
        let kinds = exports.iter().filter_map(|name| match in_contract(name)? {
            ("renderer", version) => Some((Kind::Renderer, version.into())),
            ("external-pillar", version) => Some((Kind::ExtPillar, version.into())),
            ("module", version) => Some((Kind::Module, version.into())),
            _ => None,
        });
        let export = kinds.min_by_key(|(kind, _): &(Kind, String)| *kind != Kind::Renderer);
        let (kind, version) =
            export.context("it exports neither a renderer nor an external pillar nor a module")?;
        let is_imported = |wanted: &&str| {
            imports.iter().filter_map(|name| in_contract(name)).any(|(name, _)| name == *wanted)
        };
        let capabilities = CAPABILITIES.into_iter().filter(is_imported).collect();
        Ok(Component { sha256: hostctl_store::sha256(&wasm), wasm, kind, capabilities, version })
    }

    pub fn describe(&self) -> Map {
        map! {
            "kind" => self.kind.to_string(),
            "contract" => format!("{PACKAGE}@{}", self.version),
            "capabilities" => self.capabilities.clone(),
            "sha256" => &self.sha256,
            "bytes" => self.wasm.len(),
        }
    }
}
