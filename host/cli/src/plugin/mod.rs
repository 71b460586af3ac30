//! `hostctl plugin`: for those who write plugins, and those who install them.

mod build;
mod component;
mod fixtures;
mod module_fixtures;
mod scaffold;

use std::fs;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};
use clap::{Args, Subcommand, ValueEnum};
use component::Component;
use hostctl_config::{Config, Limits, Role, sources};
use hostctl_sandbox::{PYTHON, Sandbox};
use hostctl_store::{Kind, PluginDirectory, PluginSource};
use hostctl_value::{Map, Value, map};

use crate::output::Format;

#[derive(Subcommand)]
pub enum Command {
    /// Start a plugin in a new folder, with an example that passes its test
    New {
        #[arg(long, value_enum, default_value_t = Language::Rust)]
        lang: Language,
        #[arg(long, value_enum, default_value_t = KindName::ExtPillar)]
        kind: KindName,
        /// Its last part names the plugin
        dir: PathBuf,
    },
    /// Build DIR into DIR/NAME.wasm
    Build {
        #[arg(default_value = ".")]
        dir: PathBuf,
        /// Build and install hostctl's own Python plugin, for a tree's Python and for Salt's
        #[arg(long, conflicts_with = "dir")]
        python: bool,
        /// Add a Salt extension or a pure-Python library to it, or pick another Salt, as in
        /// salt==3006.30; repeat it for several
        #[arg(long = "with", value_name = "PACKAGE", requires = "python")]
        packages: Vec<String>,
        #[command(flatten)]
        place: Place,
    },
    /// Build DIR, and run it in the sandbox on each fixture in DIR/tests
    Test {
        #[arg(default_value = ".")]
        dir: PathBuf,
    },
    /// Show a plugin's kind, contract version, and the capabilities that it asks for
    Inspect {
        #[arg(value_name = "FILE|DIR|NAME")]
        plugin: PathBuf,
        #[arg(long, value_enum, default_value_t = Format::Yaml)]
        out: Format,
        #[command(flatten)]
        place: Place,
    },
    /// Install a built plugin, and pin its SHA-256
    Install {
        #[arg(value_name = "FILE|DIR")]
        plugin: PathBuf,
        /// The name that configs and `#!` lines use [default: the file's]
        #[arg(long)]
        name: Option<String>,
        /// Refuse the file unless it has this digest
        #[arg(long, value_name = "HEX")]
        sha256: Option<String>,
        #[command(flatten)]
        place: Place,
    },
    /// List the built-in and the installed plugins
    List {
        /// Output format [default: a table]
        #[arg(long, value_enum)]
        out: Option<Format>,
        #[command(flatten)]
        place: Place,
    },
}

#[derive(Clone, Copy, PartialEq, Eq, ValueEnum)]
pub enum Language {
    Rust,
    Python,
}

#[derive(Clone, Copy, ValueEnum)]
pub enum KindName {
    ExtPillar,
    Renderer,
    /// A module with state functions, execution functions and grains
    #[value(alias = "module")]
    State,
}

#[derive(Args)]
pub struct Place {
    /// Directory of a `minion` or `master` file, for its plugin_dir
    #[arg(short, long, value_name = "DIR")]
    config_dir: Option<PathBuf>,

    /// Use this tenant's plugin_dir
    #[arg(long, value_name = "NAME", requires = "config_dir")]
    tenant: Option<String>,

    /// Where plugins are installed [default: the config's, or ~/.local/share/hostctl/plugins]
    #[arg(long, value_name = "DIR")]
    plugin_dir: Option<PathBuf>,
}

impl Place {
    fn directory(self) -> Result<PluginDirectory> {
        let load = |role| Config::load(self.config_dir.as_deref(), role, Map::new());
        Ok(match (self.plugin_dir, &self.tenant) {
            (Some(path), _) => PluginDirectory(path),
            (None, Some(name)) => load(Role::Master)?.tenant(name)?.plugins,
            (None, None) => load(Role::Minion)?.plugins,
        })
    }
}

/// Gives what is to be printed.
pub fn run(command: Command) -> Result<String> {
    match command {
        Command::New { lang, kind, dir } => {
            let kind = match kind {
                KindName::ExtPillar => Kind::ExtPillar,
                KindName::Renderer => Kind::Renderer,
                KindName::State => Kind::Module,
            };
            scaffold::write(&dir, lang, kind)?;
            Ok(format!("made {0}; next, run `hostctl plugin test {0}`\n", dir.display()))
        }
        Command::Build { python: true, packages, place, .. } => {
            let directory = place.directory()?;
            install(&directory, PYTHON, &Component::parse(build::python_renderer(&packages)?)?)
        }
        Command::Build { dir, .. } => Ok(format!("{}\n", build::plugin(&dir)?.display())),
        Command::Test { dir } => fixtures::run_all(&dir, &Component::read(&build::plugin(&dir)?)?),
        Command::Inspect { plugin, out, place } => {
            let (directory, name) = (place.directory()?, plugin.to_string_lossy());
            let component = match directory.find(&name)?.filter(|_| !plugin.exists()) {
                Some(pin) => Component::parse(directory.read(&name, &pin)?)?,
                None => Component::read(&built_file(&plugin)?)?,
            };
            out.write(component.describe().into())
        }
        Command::Install { plugin, name, sha256, place } => {
            let file = built_file(&plugin)?;
            let name =
                name.or_else(|| Some(file.file_stem()?.to_str()?.into())).unwrap_or_default();
            check_name(&name).context("choose another name with --name")?;
            let component = Component::read(&file)?;
            ensure!(
                sha256.is_none_or(|expected| expected.eq_ignore_ascii_case(&component.sha256)),
                "the SHA-256 of {} is {}, not the one given",
                file.display(),
                component.sha256
            );
            install(&place.directory()?, &name, &component)
        }
        Command::List { out, place } => list(&place.directory()?, out),
    }
}

fn check_name(name: &str) -> Result<()> {
    PluginDirectory::check_name(name)?;
    let is_taken = Sandbox::built_in().any(|(taken, _)| taken == name);
    ensure!(
        !is_taken && name != PYTHON && !sources::OPTIONS.contains(&name),
        "the name '{name}' is hostctl's own"
    );
    Ok(())
}

fn name_of(folder: &Path) -> Result<String> {
    let real = fs::canonicalize(folder).or_else(|_| std::path::absolute(folder))?;
    Ok(real.file_name().unwrap_or_default().to_string_lossy().into())
}

/// For a plugin's folder, where `plugin build` puts it.
fn built_file(path: &Path) -> Result<PathBuf> {
    Ok(if path.is_dir() { path.join(name_of(path)? + ".wasm") } else { path.into() })
}

fn install(directory: &PluginDirectory, name: &str, component: &Component) -> Result<String> {
    // This refuses what would not load, and spares the first render the wait.
    let Component { kind, wasm, sha256, .. } = component;
    Sandbox::new(Limits::default(), 1)?.add(name, *kind, wasm, Some(sha256))?;
    directory.install(name, *kind, wasm)?;
    let asks = match &component.capabilities[..] {
        [] => String::new(),
        _ if name == PYTHON => String::new(),
        names => {
            format!("it asks for {}, which `grants: {{{name}: ...}}` gives\n", names.join(", "))
        }
    };
    Ok(format!(
        "installed the {kind} '{name}' in {}, sha256 {sha256}\n{asks}",
        directory.0.display()
    ))
}

fn list(directory: &PluginDirectory, out: Option<Format>) -> Result<String> {
    let row = |kind: Kind, status: &str, sha256: Option<&String>| {
        map! { "kind" => kind.to_string(), "status" => status, "sha256" => sha256 }
    };
    let mut rows: Map =
        Sandbox::built_in().map(|(name, kind)| (name, row(kind, "built-in", None))).collect();
    rows.insert(PYTHON, row(Kind::Renderer, "not-built", None));
    for (directory, status) in PluginDirectory::of_package()
        .iter()
        .map(|package| (package, "packaged"))
        .chain([(directory, "installed")])
    {
        for name in directory.names()? {
            let described = match directory.find(&name) {
                Ok(Some(pin)) if directory.read(&name, &pin).is_ok() => {
                    row(pin.kind, status, Some(&pin.sha256))
                }
                Ok(Some(pin)) => row(pin.kind, "changed", Some(&pin.sha256)),
                _ => map! { "kind" => Value::Null, "status" => "damaged", "sha256" => Value::Null },
            };
            rows.insert(name, described);
        }
    }
    if let Some(format) = out {
        return format.write(rows.into());
    }
    let line = |(name, row): (&Value, &Value)| {
        let [kind, status, sha256] = ["kind", "status", "sha256"]
            .map(|key| row.get(key).and_then(Value::as_str).unwrap_or_default());
        format!(
            "{:<15} {kind:<11} {status:<10} {sha256}",
            name.to_string().escape_debug().to_string()
        )
        .trim_end()
        .to_owned()
            + "\n"
    };
    Ok(rows.iter().map(line).collect())
}
