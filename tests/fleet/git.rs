//! Roots that are revisions of repositories.

use std::fs;

use serde_json::json;

use crate::mock::{Server, response};
use crate::support::{Reply, Site, TOP_OF_A};

/// A repository `repo`, with the branches master and dev, and changes that are in neither.
fn site() -> Site {
    let site =
        Site::with(&[("repo/salt/top.sls", TOP_OF_A), ("repo/salt/a.sls", "master: test.nop")]);
    site.write("repo/pillar/top.sls", "{{ saltenv }}:\n  '*': [a]\n");
    site.write("repo/pillar/a.sls", "branch: master");
    site.commit("repo");
    site.git("repo", "checkout -q -b dev");
    site.write("repo/salt/a.sls", "dev: test.nop");
    site.write("repo/pillar/a.sls", "branch: dev");
    site.commit("repo");
    site.git("repo", "checkout -q master");
    site.write("repo/salt/a.sls", "uncommitted: test.nop");
    site
}

fn render(site: &Site, arguments: &str) -> Reply {
    let arguments = format!("{arguments} -c conf --grains grains.json --out json");
    Reply::of(&mut site.with_remotes(site.command(&arguments)))
}

fn state_ids(site: &Site, arguments: &str) -> Vec<String> {
    render(site, arguments).json().as_object().unwrap().keys().cloned().collect()
}

#[test]
fn gitfs_has_branches_as_environments_with_root_and_mountpoint() {
    let site = site();
    site.configure(
        "fileserver_backend: [gitfs]\ngitfs_remotes: ['remote://repo']\ngitfs_root: salt",
    );
    assert_eq!(state_ids(&site, ""), ["master"]);
    assert_eq!(state_ids(&site, "a --saltenv dev"), ["dev"]);
    site.write("states/a.sls", "include: [vendor.a]\nlocal: test.nop");
    site.configure(
        "fileserver_backend: [roots, gitfs]
gitfs_remotes: ['file://@ROOT@/repo': [root: salt, mountpoint: 'salt://vendor', base: dev]]",
    );
    assert_eq!(state_ids(&site, "a"), ["local", "dev"]);
}

#[test]
fn the_git_pillar_follows_the_chosen_environment() {
    let site = site();
    site.configure("ext_pillar: [git: ['__env__ remote://repo': [root: pillar]]]");
    assert_eq!(render(&site, "--root pillar").json(), json!({"branch": "master"}));
    assert_eq!(render(&site, "--root pillar --pillarenv dev").json(), json!({"branch": "dev"}));
    render(&site, "--root pillar --pillarenv gone").fails_with(&["no revision 'gone'"]);
}

#[test]
fn a_remote_that_is_down_gives_its_last_commit_and_a_warning() {
    let site = site();
    site.configure("file_roots: {base: [{git: 'remote://repo', rev: master, root: salt}]}");
    assert_eq!(state_ids(&site, ""), ["master"]);
    site.commit("repo");
    assert_eq!(state_ids(&site, ""), ["uncommitted"]);
    fs::rename(site.path("repo"), site.path("gone")).unwrap();
    let reply = render(&site, "");
    assert!(
        reply.json()["uncommitted"].is_object() && reply.stderr.contains("last fetched"),
        "{reply:?}"
    );
    fs::remove_dir_all(site.path("cache")).unwrap();
    render(&site, "").fails_with(&["cannot use the repository remote://repo"]);
}

#[test]
fn a_password_goes_to_the_remote_and_into_no_error() {
    let (site, server) = (site(), Server::http(|_| response(500, "", "")));
    let settings =
        "fileserver_backend: [gitfs]\ngitfs_user: u\ngitfs_password: hunter2\ngitfs_remotes";
    site.configure(&format!("{settings}: ['{}/r.git']", server.url));
    render(&site, "").fails_with(&["r.git", "500"]).never_shows("hunter2");
    assert!(server.requests()[0].contains("Basic dTpodW50ZXIy"));
    site.configure(&format!("{settings}: ['{}/r.git']", server.url.replace("//", "//u:hunter3@")));
    render(&site, "").fails_with(&["r.git"]).never_shows("hunter");
}

#[test]
fn in_one_repository_states_cannot_reach_pillar() {
    let site = site();
    site.link("repo/salt/link", "../pillar/a.sls");
    site.link("repo/salt/own", "a.sls");
    site.commit("repo");
    let pillar = "pillar_roots: {base: [{git: repo, root: pillar}]}";
    site.configure(&format!("{pillar}\nfile_roots: {{base: [states, {{git: repo}}]}}"));
    assert_eq!(site.template("{% include 'salt/own' %}", "").text(), "uncommitted: test.nop");
    for path in ["pillar/a.sls", "salt/link", "salt/../pillar/a.sls"] {
        site.template(&format!("{{% include '{path}' %}}"), "")
            .fails_with(&[])
            .never_shows("branch");
    }
    site.template("{{ salt['cp.list_master']() }}", "").never_shows("pillar");
    site.configure(&format!("{pillar}\nfile_roots: {{base: [{{git: repo, root: pillar}}]}}"));
    render(&site, "").fails_with(&["both a state root and a pillar root"]);
}

#[test]
fn rev_reads_directories_as_they_were() {
    let site = site();
    site.configure("file_roots: {base: [repo/salt]}");
    assert_eq!(state_ids(&site, ""), ["uncommitted"]);
    assert_eq!(state_ids(&site, "--rev dev"), ["dev"]);
}

#[test]
fn a_remote_with_no_revision_named_gives_its_default_branch() {
    let site = site();
    site.git("repo", "branch -m master main");
    site.configure("file_roots: {base: [{git: 'remote://repo', root: salt}]}");
    assert_eq!(state_ids(&site, ""), ["master"]);
}

#[test]
fn a_partial_clone_fetches_what_a_revision_needs() {
    let site = site();
    site.git("repo", "config uploadpack.allowFilter true");
    site.git("", &site.expand("clone -q --filter=blob:none file://@ROOT@/repo partial"));
    site.configure("file_roots: {base: [partial/salt]}");
    assert_eq!(state_ids(&site, "--rev origin/dev"), ["dev"]);
}
