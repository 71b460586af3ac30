//! A state root with a pillar root inside it, on disk and in git. The input is a path, and on a
//! second line the target of the link `made`.

use std::os::unix::fs::symlink;
use std::path::PathBuf;
use std::process::Command;
use std::sync::LazyLock;
use std::{env, fs};

use hostctl_roots::{Commit, Layer, Layout, Repository, Roots};

const SECRET: &str = "secret";
const FILES: [(&str, &str); 4] = [
    ("states/a", "public"),
    ("states/d/b", "public"),
    ("states/pillar/hidden", SECRET),
    ("outside/hidden", SECRET),
];
const LINKS: [(&str, &str); 6] = [
    ("states/up", ".."),
    ("states/out", "../outside"),
    ("states/in", "pillar"),
    ("states/d/top", ".."),
    ("states/d/round", "../../outside/../states/a"),
    ("states/loop", "loop"),
];

static SITE: LazyLock<(PathBuf, Commit)> = LazyLock::new(|| {
    // libFuzzer's process never unwinds, so it is made where build products are cleaned up.
    let program = env::current_exe().unwrap();
    let top = tempfile::tempdir_in(program.parent().unwrap()).unwrap().keep();
    for (path, content) in FILES {
        fs::create_dir_all(top.join(path).parent().unwrap()).unwrap();
        fs::write(top.join(path), content).unwrap();
    }
    LINKS.into_iter().for_each(|(path, target)| symlink(target, top.join(path)).unwrap());
    for line in ["init -q", "add .", "-c user.name=fuzz -c user.email=fuzz commit -qm fuzz"] {
        assert!(
            Command::new("git").args(line.split(' ')).current_dir(&top).status().unwrap().success()
        );
    }
    let commit = Repository::open(&top).unwrap().commit("HEAD").unwrap();
    (top, commit)
});

pub fn resolve(input: &[u8]) {
    let (top, commit) = &*SITE;
    let text = String::from_utf8_lossy(input).replace('~', top.to_str().unwrap());
    let (path, target) = text.split_once('\n').unwrap_or((&text, "a"));
    _ = fs::remove_file(top.join("states/made"));
    _ = symlink(target, top.join("states/made"));
    let kinds: [&dyn Fn(PathBuf) -> Layer; 2] =
        [&Layer::Directory, &|folder| Layer::Git(commit.version_of(&folder).unwrap())];
    for layer in kinds {
        let [states, pillar] = ["states", "states/pillar"]
            .map(|name| vec![("base".into(), vec![layer(top.join(name))])]);
        let layout = Layout { states, pillar, max_file_size: 100, ..Layout::default() };
        let roots = Roots::open(&layout).unwrap();
        let view = roots.states.view();
        if let Ok(Some(file)) = view.read("base", path) {
            assert_eq!(file.content, b"public");
        }
        for (listed, _) in view.entries("base", path).unwrap_or_default() {
            assert!(!listed.ends_with("/hidden"), "{listed}");
        }
        _ = (view.links("base", path), view.presence(path));
    }
}
