//! `plugin new`. The program carries the SDK's source, so that it works away from the repository.

use std::fs;
use std::path::Path;

use anyhow::{Context, Result, ensure};
use hostctl_store::Kind;
use include_dir::{Dir, include_dir};

use super::Language;

pub static SDK: Dir = include_dir!("$CARGO_MANIFEST_DIR/../../guest-sdk");
static SCAFFOLD: Dir = include_dir!("$CARGO_MANIFEST_DIR/scaffold");
const WORKSPACE: &str = include_str!("../../../../Cargo.toml");

/// The folders of the SDK that a plugin in Rust needs.
const RUST_SDK: [&str; 2] = ["rust", "value"];

pub fn write(folder: &Path, language: Language, kind: Kind) -> Result<()> {
    let name = super::name_of(folder)?;
    super::check_name(&name)?;
    let is_free =
        fs::read_dir(folder).map_or(!folder.exists(), |mut entries| entries.next().is_none());
    ensure!(is_free, "{} exists and is not an empty folder", folder.display());

    let text = |path: &str| {
        SCAFFOLD
            .get_file(path)
            .and_then(|file| file.contents_utf8())
            .expect("it is in the scaffold")
    };
    put(
        &folder.join("tests/example.yaml"),
        text(&format!("tests/{kind}.yaml")).replace("PLUGIN_NAME", &name),
    )?;
    put(&folder.join(".gitignore"), "/*.wasm\n/target\n")?;
    if language == Language::Python {
        let files =
            if kind == Kind::Module { &["functions.py", "states.py"][..] } else { &["plugin.py"] };
        return files
            .iter()
            .try_for_each(|file| put(&folder.join(file), text(&format!("python/{kind}/{file}"))));
    }
    put(&folder.join("src/lib.rs"), text(&format!("rust/{kind}/lib.rs")))?;
    let package = format!("plugin-{name}");
    put(
        &folder.join("Cargo.toml"),
        text("rust/Cargo.toml.in").replace("PLUGIN_NAME", &package) + &sdk_workspace()?,
    )?;
    RUST_SDK.iter().try_for_each(|part| {
        unpack(SDK.get_dir(part).expect("it is in the SDK"), &folder.join("sdk"))
    })
}

/// The SDK's manifests take their settings from a workspace.
fn sdk_workspace() -> Result<String> {
    let ours = &WORKSPACE.parse::<toml::Table>()?["workspace"];
    let manifests = RUST_SDK
        .iter()
        .filter_map(|part| SDK.get_file(format!("{part}/Cargo.toml"))?.contents_utf8());
    let is_used = |name: &str| {
        manifests
            .clone()
            .flat_map(str::lines)
            .any(|line| line.split(['.', ' ']).next() == Some(name))
    };
    let mut dependencies = ours["dependencies"].as_table().cloned().unwrap_or_default();
    dependencies.retain(|name, _| is_used(name));
    let workspace = toml::Table::from_iter([
        ("package".into(), ours["package"].clone()),
        ("dependencies".into(), dependencies.into()),
        ("lints".into(), toml::Table::new().into()),
    ]);
    Ok(toml::Table::from_iter([("workspace".into(), workspace.into())])
        .to_string()
        .replace("guest-sdk/", "sdk/"))
}

/// Each file keeps the path that it has in what was embedded.
pub fn unpack(embedded: &Dir, into: &Path) -> Result<()> {
    embedded.dirs().try_for_each(|inner| unpack(inner, into))?;
    embedded.files().try_for_each(|file| put(&into.join(file.path()), file.contents()))
}

pub fn put(path: &Path, content: impl AsRef<[u8]>) -> Result<()> {
    let written =
        path.parent().map_or(Ok(()), fs::create_dir_all).and_then(|()| fs::write(path, content));
    written.with_context(|| format!("cannot write {}", path.display()))
}
