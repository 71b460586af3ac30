//! Downloads, and lists of sources.

use crate::mock::{Server, redirect, response, target};
use crate::support::Site;

/// Of "new\n".
const SHA256: &str = "7aa7a5359173d05b63cfd682e3c38487f3cb4f7f1d60659fe59fab1505977d4c";

fn server() -> Server {
    Server::http(|request| match target(request) {
        "/app.bin" => response(200, "", "new\n"),
        "/moved" => redirect(302, "/app.bin"),
        "/SUMS" => {
            response(200, "", &format!("{}  other.bin\n{SHA256} *dist/app.bin\n", "0".repeat(64)))
        }
        "/template" => response(200, "", "{{ grains.id }}"),
        "/cut" => "HTTP/1.1 200 X\r\ncontent-length: 99\r\n\r\nnew\n".into(),
        "/broken" => response(500, "", ""),
        _ => response(404, "", ""),
    })
}

fn site(server: &Server, arguments: &str) -> Site {
    let site = Site::of_states(&format!(
        "@ROOT@/out/f: {{file.managed: [{}]}}",
        arguments.replace("URL", &server.url)
    ));
    site.write("out/f", "old\n");
    site
}

#[test]
fn a_download_is_checked_and_not_repeated() {
    for (arguments, first, again) in [
        (format!("source: 'URL/app.bin', source_hash: sha256={SHA256}"), 1, 0),
        (format!("source: 'URL/moved', source_hash: {}", SHA256.to_uppercase()), 2, 0),
        ("source: 'URL/app.bin', source_hash: 'URL/SUMS'".into(), 2, 1),
        (
            format!(
                "source: ['salt://no', {{'URL/broken': {SHA256}}}, {{'URL/app.bin': {SHA256}}}]"
            ),
            2,
            0,
        ),
        ("source: 'URL/app.bin', skip_verify: true".into(), 1, 1),
    ] {
        let server = server();
        let site = site(&server, &arguments);
        site.apply("t").is("c").says(&[r"-old\n+new"]);
        assert_eq!(
            (site.read("out/f"), server.requests().len()),
            ("new\n".into(), first),
            "{arguments}"
        );
        site.apply("t").is("s");
        assert_eq!(server.requests().len(), first + again, "{arguments}");
    }
}

#[test]
fn a_failed_download_leaves_the_old_file() {
    let server = server();
    for (arguments, words) in [
        ("source: 'URL/app.bin'".to_owned(), &["needs a 'source_hash'"][..]),
        (
            format!("source: 'URL/app.bin', source_hash: md5={}", "a".repeat(32)),
            &["has the md5 hash"],
        ),
        ("source: 'URL/app.bin', source_hash: nonsense".into(), &["neither a digest nor a URL"]),
        ("source: 'URL/cut', skip_verify: true".into(), &["broke off"]),
        (
            "source: ['salt://a', /no/b, 'URL/c', 'URL/broken'], skip_verify: true".into(),
            &["salt://a, /no/b, http", "/c, ", "status 500"],
        ),
    ] {
        let site = site(&server, &arguments);
        site.apply("t").is("f").says(words);
        assert_eq!(
            serde_json::Value::from(site.snapshot("out")),
            serde_json::json!({"f": "file 0644 old\n"})
        );
    }
}

#[test]
fn a_urls_credentials_are_sent_and_never_shown() {
    let server = server();
    let url = server.url.replace("://", "://me:hunter2@");
    site(&server, &format!("source: '{url}/gone?token=hunter2', skip_verify: true"))
        .apply("t")
        .is("f")
        .never_shows("hunter2");
    assert!(server.requests()[0].contains("Basic bWU6aHVudGVyMg=="));
}

#[test]
fn a_template_from_outside_the_tree_renders_in_the_sandbox() {
    let server = server();
    let site = site(&server, "source: 'URL/template', skip_verify: true, template: jinja");
    site.apply("t").is("c");
    assert_eq!(site.read("out/f"), "web1");
    site.write("local", site.expand("{% include '@ROOT@/grains.json' %}"));
    site.write(
        "states/t.sls",
        site.expand("@ROOT@/out/f: {file.managed: [source: @ROOT@/local, template: jinja]}"),
    );
    site.apply("t").is("f").never_shows("Debian");
}

#[test]
fn an_unknown_certificate_is_refused_unless_the_state_says_otherwise() {
    let (server, _) = Server::https("new\n");
    site(&server, "source: 'URL/a', skip_verify: true").apply("t").is("f").says(&["certificate"]);
    site(&server, "source: 'URL/a', skip_verify: true, verify_ssl: false").apply("t").is("c");
}

#[test]
fn recurse_lists_each_source_that_it_tried_and_follows_no_link_out() {
    let site = Site::of_states(
        "@ROOT@/out/a: {file.recurse: [source: ['salt://x', 'salt://y/']]}\n@ROOT@/out/b: {file.recurse: [source: 'salt://d']}",
    );
    site.write("pillar/secret", "hunter2");
    site.link("states/d/leak", "../../pillar/secret");
    site.apply("t").is("ff").says(&["salt://x, salt://y/", "salt://d/leak"]);
    assert!(site.snapshot("out").is_empty());
}

#[test]
fn a_source_may_be_larger_than_a_render_may_read() {
    let site = Site::of_states(
        "@ROOT@/out/f: {file.managed: [source: 'salt://d/big']}\n@ROOT@/out/d: {file.recurse: [source: 'salt://d']}",
    );
    let content: Vec<_> = (0..70 << 20).map(|index: u32| (index % 251) as u8).collect();
    site.write("states/d/big", &content);
    site.apply("t").is("cc");
    assert!(
        ["out/f", "out/d/big"]
            .iter()
            .all(|path| std::fs::read(site.path(path)).unwrap() == content)
    );
}

#[test]
fn recurse_copies_binary_files_among_templates_and_lets_the_first_source_win_a_name() {
    let site = Site::of_states(
        "@ROOT@/out: {file.recurse: [source: ['salt://a', 'salt://b'], merge: true, template: jinja]}",
    );
    site.write("states/a/image", b"\0\xff{{");
    site.write("states/a/name", "{{ 1 + 1 }}");
    site.write("states/b/name/inside", "");
    site.apply("t").is("c");
    assert_eq!(std::fs::read(site.path("out/image")).unwrap(), b"\0\xff{{");
    assert_eq!(site.read("out/name"), "2");
}
