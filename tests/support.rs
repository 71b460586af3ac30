//! A scratch site, and the binary run inside it.

use std::collections::BTreeMap;
use std::fs;
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};
use std::process::{Command, Output};

use serde_json::{Map, Value};
use tempfile::TempDir;

pub const HOSTCTL: &str = env!("CARGO_BIN_EXE_hostctl");

pub const SHARED_CACHE: &str = concat!(env!("CARGO_TARGET_TMPDIR"), "/cache");

/// Stands for the site's directory in files and links.
pub const ROOT: &str = "@ROOT@";

pub const TOP_OF_A: &str = "base:\n  '*': [a]\n";

pub fn repository() -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("../..")
}

/// The files with this extension in a folder of the repository. There must be some.
pub fn files_in(folder: &str, extension: &str) -> Vec<PathBuf> {
    let mut files: Vec<_> = fs::read_dir(repository().join(folder))
        .unwrap()
        .map(|entry| entry.unwrap().path())
        .collect();
    files.retain(|file| file.extension().is_some_and(|found| found == extension));
    files.sort();
    assert!(!files.is_empty(), "{folder} has no .{extension} files");
    files
}

pub struct Site(TempDir);

impl Site {
    /// Its config names `states` and `pillar`, and its minion is a Debian machine called web1.
    pub fn with(files: &[(&str, &str)]) -> Site {
        let site = Site(TempDir::new().unwrap());
        site.write("conf/minion", "file_roots: {base: [states]}\npillar_roots: {base: [pillar]}\n");
        site.write("conf/minion.d/root.conf", site.expand("root_dir: @ROOT@/root_dir\n"));
        site.write(
            "grains.json",
            r#"{"id": "web1", "kernel": "Linux", "os": "Debian", "os_family": "Debian"}"#,
        );
        files.iter().for_each(|(path, text)| site.write(path, site.expand(text)));
        site
    }

    pub fn path(&self, relative: &str) -> PathBuf {
        self.0.path().canonicalize().unwrap().join(relative).components().collect()
    }

    pub fn expand(&self, text: &str) -> String {
        text.replace(ROOT, self.path("").to_str().unwrap())
    }

    pub fn expand_back(&self, text: &str) -> String {
        text.replace(&self.expand(ROOT), ROOT)
    }

    pub fn read(&self, relative: &str) -> String {
        fs::read_to_string(self.path(relative)).unwrap()
    }

    pub fn chmod(&self, relative: &str, mode: u32) {
        fs::set_permissions(self.path(relative), fs::Permissions::from_mode(mode)).unwrap();
    }

    /// Everything under a folder: its kind, its mode, and its content or target.
    pub fn snapshot(&self, folder: &str) -> Map<String, Value> {
        let (root, mut tree) = (self.path(folder), BTreeMap::new());
        let mut folders = vec![root.clone()];
        while let Some(folder) = folders.pop() {
            for path in fs::read_dir(folder).unwrap().map(|entry| entry.unwrap().path()) {
                let metadata = path.symlink_metadata().unwrap();
                let mode = metadata.permissions().mode() & 0o7777;
                let described = match path.read_link() {
                    Ok(target) => format!("link {}", target.display()),
                    Err(_) if metadata.is_dir() => format!("dir {mode:04o}"),
                    Err(_) => format!(
                        "file {mode:04o} {}",
                        String::from_utf8_lossy(&fs::read(&path).unwrap())
                    ),
                };
                tree.insert(
                    path.strip_prefix(&root).unwrap().display().to_string(),
                    described.into(),
                );
                folders.extend(metadata.is_dir().then_some(path));
            }
        }
        tree.into_iter().collect()
    }

    fn room_for(&self, relative: &str) -> PathBuf {
        fs::create_dir_all(self.path(relative).parent().unwrap()).unwrap();
        self.path(relative)
    }

    pub fn write(&self, relative: &str, content: impl AsRef<[u8]>) {
        fs::write(self.room_for(relative), content).unwrap();
    }

    pub fn link(&self, relative: &str, target: &str) {
        std::os::unix::fs::symlink(self.expand(target), self.room_for(relative)).unwrap();
    }

    pub fn configure(&self, settings: &str) {
        self.write("conf/minion.d/test.conf", self.expand(settings));
    }

    /// `hostctl render` with exactly these arguments.
    pub fn command(&self, arguments: &str) -> Command {
        self.hostctl(&format!("render {arguments}"))
    }

    /// Each site has its own plugins. Compiled code is shared, to save time.
    pub fn hostctl(&self, arguments: &str) -> Command {
        let mut command = Command::new(HOSTCTL);
        command.current_dir(self.path("")).args(arguments.split_whitespace());
        command.env("XDG_DATA_HOME", self.path("data")).env("XDG_CACHE_HOME", SHARED_CACHE);
        command.env("NO_PROXY", "127.0.0.1,localhost").env("no_proxy", "127.0.0.1,localhost");
        command
    }

    pub fn plugin(&self, arguments: &str) -> Reply {
        Reply::of(&mut self.hostctl(&format!("plugin {arguments}")))
    }

    /// Installs a component from `tests/guests`.
    pub fn install(&self, file: &str, name: &str) {
        self.write("guest.wasm", fs::read(repository().join("tests/guests").join(file)).unwrap());
        self.plugin(&format!("install guest.wasm --name {name}")).text();
    }

    /// The pillar, with these settings.
    pub fn pillar(&self, settings: &str) -> Reply {
        self.configure(settings);
        self.render("--root pillar")
    }

    /// With `COMPARE_WITH_SALT` set, the salt-call on PATH must give the same.
    #[track_caller]
    pub fn gives_as_salt(&self, arguments: &str, want: Value) {
        assert_eq!(self.render(arguments).json(), want);
        if std::env::var_os("COMPARE_WITH_SALT").is_some() {
            let roots =
                "file_roots: {base: [@ROOT@/states]}\npillar_roots: {base: [@ROOT@/pillar]}";
            let local = "id: web1\nfile_client: local\nroot_dir: @ROOT@/root_dir";
            self.write("conf/minion", self.expand(&format!("{roots}\n{local}\n")));
            let mut salt = Command::new(repository().join("tests/oracle/as_salt.py"));
            salt.current_dir(self.path("")).arg("render").args(arguments.split_whitespace());
            let reply = Reply::of(salt.args(["-c", "conf", "--grains", "grains.json"]));
            assert_eq!(reply.json(), want, "Salt differs");
        }
    }

    /// `hostctl render` with the site's config and grains, and JSON output.
    pub fn render(&self, arguments: &str) -> Reply {
        Reply::of(
            &mut self.command(&format!("{arguments} -c conf --grains grains.json --out json")),
        )
    }

    /// Renders `template` as a state file, as far as its text.
    pub fn template(&self, template: &str, arguments: &str) -> Reply {
        self.write("states/t.sls", self.expand(template));
        Reply::of(
            &mut self.command(&format!("t --stage text -c conf --grains grains.json {arguments}")),
        )
    }
}

#[derive(Debug)]
pub struct Reply {
    /// Nothing, after a signal.
    pub status: Option<i32>,
    pub stdout: String,
    pub stderr: String,
}

impl From<Output> for Reply {
    fn from(output: Output) -> Reply {
        let [stdout, stderr] =
            [output.stdout, output.stderr].map(|stream| String::from_utf8(stream).unwrap());
        Reply { status: output.status.code(), stdout, stderr }
    }
}

impl Reply {
    pub fn of(command: &mut Command) -> Reply {
        command.output().unwrap().into()
    }

    #[track_caller]
    pub fn text(&self) -> &str {
        assert_eq!(self.status, Some(0), "{}", self.stderr);
        self.stdout.strip_suffix('\n').unwrap_or(&self.stdout)
    }

    #[track_caller]
    pub fn json(&self) -> Value {
        serde_json::from_str(self.text()).unwrap()
    }

    /// The run must end in an ordinary error that has each of these words, and print no data.
    #[track_caller]
    pub fn fails_with(&self, words: &[&str]) -> &Reply {
        assert_eq!((self.status, &*self.stdout), (Some(1), ""), "{}", self.stderr);
        words.iter().for_each(|word| {
            assert!(self.stderr.contains(word), "no {word:?} in: {}", self.stderr)
        });
        self
    }

    #[track_caller]
    pub fn never_shows(&self, secret: &str) {
        assert!(
            !self.stdout.contains(secret) && !self.stderr.contains(secret),
            "{secret:?} is in {self:?}"
        );
    }
}
