//! Each capability, with its grant and without, as used by a third party's plugin
//! (`guests/courier`).

use serde_json::{Value, json};

use crate::mock::{Server, redirect, response, target};
use crate::support::{Reply, Site};

pub struct Courier(pub Site);

impl Courier {
    pub fn new() -> Courier {
        let site = Site::with(&[]);
        site.install("courier.wasm", "courier");
        Courier(site)
    }

    /// `settings` has whatever is granted.
    pub fn ask(&self, words: &[&str], settings: &str) -> Reply {
        self.0.pillar(&format!("ext_pillar: [{{courier: {}}}]\n{settings}", json!(words)))
    }

    pub fn got(&self, words: &[&str], settings: &str) -> Value {
        self.ask(words, settings).json()["got"].take()
    }
}

pub fn granting(grants: &str) -> String {
    format!("grants: {{courier: {{{grants}}}}}")
}

/// The line that a refusal says to add.
fn suggested(refusal: &Reply) -> &str {
    refusal
        .fails_with(&["the plugin 'courier' is refused"])
        .stderr
        .split_once("config: ")
        .unwrap()
        .1
}

#[test]
fn the_line_that_a_refusal_prints_allows_that_origin_and_no_other() {
    let (courier, server, other) = (Courier::new(), Server::saying("hello"), Server::saying("no"));
    let refusal = courier.ask(&["get", &server.url], "");
    assert_eq!(suggested(&refusal).trim(), granting(&format!("http: ['{}']", server.url)));
    assert!(server.requests().is_empty());
    assert_eq!(courier.got(&["get", &server.url], suggested(&refusal)), "hello");
    let disguised = format!("{}@127.0.0.1:{}/", server.url, other.port);
    for url in [&other.url, &disguised, &server.url.replace("http", "https")] {
        courier.ask(&["get", url], suggested(&refusal)).fails_with(&["may not reach"]);
    }
    courier.ask(&["get", "file:///x"], suggested(&refusal)).fails_with(&["not http or https"]);
    assert!(other.requests().is_empty());
}

#[test]
fn each_redirect_is_checked_and_credentials_stay_with_their_origin() {
    let (courier, other) = (Courier::new(), Server::saying("moved"));
    let elsewhere = other.url.clone();
    let server = Server::http(move |request| match target(request) {
        "/a" => redirect(307, "/b"),
        "/loop" => redirect(302, "/loop"),
        _ => redirect(302, &elsewhere),
    });
    let own = format!(
        "{{origin: '{}', headers: {{X-Key: hunter2}}, username: ann, password: pw}}",
        server.url
    );
    let send = ["send", "POST", &format!("{}/a", server.url), "X-Own", "mine"];
    courier
        .ask(&send, &granting(&format!("http: [{own}]")))
        .fails_with(&["may not reach", &other.url])
        .never_shows("hunter2");
    assert!(other.requests().is_empty());
    let second = &server.requests()[1];
    for part in
        ["POST /b", "x-key: hunter2", "authorization: Basic YW5uOnB3", "x-own: mine", "sent"]
    {
        assert!(second.contains(part), "{part} in {second}");
    }

    let both = granting(&format!("http: [{own}, '{}']", other.url));
    assert_eq!(courier.got(&send, &both), "moved");
    let last = &other.requests()[0];
    assert!(
        last.starts_with("GET / ")
            && ["x-key", "authorization", "x-own", "sent"].iter().all(|part| !last.contains(part)),
        "{last}"
    );
    courier.ask(&["get", &format!("{}/loop", server.url)], &both).fails_with(&["10 redirects"]);
}

#[test]
fn a_request_cannot_echo_credentials_or_pose_as_another() {
    let (courier, server) = (Courier::new(), Server::saying("hello"));
    let grant = granting(&format!("http: '{}'", server.url));
    courier
        .ask(&["send", "TRACE", &server.url, "a", "b"], &grant)
        .fails_with(&["the method must be"]);
    courier.ask(&["send", "GET", &server.url, "Host", "b"], &grant).fails_with(&["header 'Host'"]);
    courier.ask(&["send", "PUT", &server.url, "a", "b\r\nc: d"], &grant).fails_with(&["header"]);
    assert!(server.requests().is_empty());
    let with_path = granting(&format!("http: '{}/api'", server.url));
    courier.ask(&["get", &server.url], &with_path).fails_with(&["grants:courier", "with no path"]);
}

#[test]
fn https_needs_a_trusted_certificate_and_goes_through_a_proxy() {
    let (courier, (server, authority)) = (Courier::new(), Server::https("private"));
    let proxy = Server::proxy_to(server.port);
    courier.0.write("ca.pem", authority);
    courier.0.write("other.pem", Server::https("").1);
    let get = |options: &str| {
        courier.ask(
            &["get", &server.url],
            &granting(&format!("http: [{{origin: '{}', {options}}}]", server.url)),
        )
    };
    get("").fails_with(&["certificate"]);
    get("ca_file: other.pem").fails_with(&["certificate"]);
    get("ca_file: grains.json").fails_with(&["grains.json has no CA certificate"]);
    for options in
        ["ca_file: ca.pem", "insecure: true", &format!("ca_file: ca.pem, proxy: '{}'", proxy.url)]
    {
        assert_eq!(get(options).json()["got"], "private");
    }
    assert_eq!(proxy.targets(), [format!("127.0.0.1:{}", server.port)]);
}

#[test]
fn many_quick_calls_add_up_to_a_limit() {
    let (courier, server) = (Courier::new(), Server::http(|_| response(500, "", "")));
    let settings = granting(&format!("http: '{}'", server.url)) + "\nlimits: {wait_seconds: 0.2}";
    courier.ask(&["poll", &server.url], &settings).fails_with(&["limits.wait_seconds"]);
}

#[test]
fn sql_needs_its_connection_and_stays_in_that_file() {
    let courier = Courier::new();
    let database = rusqlite::Connection::open(courier.0.path("a.db")).unwrap();
    database
        .execute_batch("CREATE TABLE t(a, b); INSERT INTO t VALUES ('web1', 1.5), ('db1', 2)")
        .unwrap();
    let select = ["query", "own", "SELECT b FROM t WHERE a = ?"];
    assert!(
        suggested(&courier.ask(&select, "")).starts_with("grants: {courier: {sql: {own: {driver:")
    );
    let grant = granting("sql: {own: {driver: sqlite3, database: a.db}}");
    assert_eq!(courier.got(&select, &grant), json!([[[1.5]]]));
    for statement in [
        "DELETE FROM t",
        "ATTACH 'b.db' AS b",
        "VACUUM INTO 'b.db'",
        "PRAGMA temp_store_directory = '.'",
    ] {
        courier.ask(&["query", "own", statement], &grant).fails_with(&["SQLite"]);
    }
    assert!(!courier.0.path("b.db").exists());

    for (selected, limit) in
        [("n", "reply_mb"), ("count(*)", "call_seconds"), ("zeroblob(1e8)", "reply_mb")]
    {
        let endless = format!(
            "WITH RECURSIVE c(n) AS (SELECT 1 UNION ALL SELECT n + 1 FROM c) SELECT {selected} FROM c"
        );
        let bounded = format!("{grant}\nlimits: {{{limit}: 0.2}}");
        courier.ask(&["query", "own", &endless], &bounded).fails_with(&[limit]);
    }
}

#[test]
fn a_command_is_the_operators_line_with_the_id_as_text() {
    let courier = Courier::new();
    assert_eq!(
        suggested(&courier.ask(&["run", "own"], "")).trim(),
        granting("commands: {own: [PROGRAM, ARGUMENT]}")
    );
    let run = |line: &str| {
        let grant = granting(&format!("commands: {{own: {line}}}"));
        let limit = if line.contains("sleep") { "call_seconds" } else { "reply_mb" };
        courier.ask(&["run", "own"], &format!("{grant}\nid: a; $(b)\nlimits: {{{limit}: 0.2}}"))
    };
    assert_eq!(run("[echo, 'id=%s', '$HOME']").json()["got"], "id=a; $(b) $HOME\n");
    assert_eq!(run("[cat]").json()["got"], "input");
    run("[sh, -c, 'echo %s']").fails_with(&["part of a script"]);
    run("[sh, -c, 'echo hunter2; exit 3']").fails_with(&["status 3"]).never_shows("hunter2");
    run("[sleep, '60']").fails_with(&["limits.call_seconds"]);
    run("['yes']").fails_with(&["limits.reply_mb"]);
    run("[./absent]").fails_with(&["cannot run ./absent"]);
}

#[test]
fn a_secret_is_given_by_name_from_the_config_a_file_or_the_environment() {
    let courier = Courier::new();
    courier.0.write("key", "from a file\r\n");
    let grant = granting(
        "secrets: {a: hunter2, b: {file: key}, c: {env: XDG_DATA_HOME}, d: {env: UNSET_HERE}}",
    );
    assert_eq!(courier.got(&["secret", "a"], &grant), "hunter2");
    assert_eq!(courier.got(&["secret", "b"], &grant), "from a file");
    assert_eq!(courier.got(&["secret", "c"], &grant), courier.0.expand("@ROOT@/data"));
    courier.ask(&["secret", "d"], &grant).fails_with(&["UNSET_HERE is not set"]);
    assert_eq!(
        suggested(&courier.ask(&["secret", "e"], &grant)).trim(),
        granting("secrets: {e: {file: PATH}}")
    );
    let to_another = grant.replace("courier", "another");
    courier.ask(&["secret", "a"], &to_another).fails_with(&["refused"]).never_shows("hunter2");
}

pub const SOME_MESSAGE: &str = "-----BEGIN PGP MESSAGE-----\n\nAAAA\n-----END PGP MESSAGE-----";

#[test]
fn decryption_needs_its_grant_even_by_way_of_the_gpg_renderer() {
    let courier = Courier::new();
    for words in [&["decrypt", SOME_MESSAGE][..], &["render", "gpg", SOME_MESSAGE]] {
        assert_eq!(
            suggested(&courier.ask(words, "gpg_keydir: keys")).trim(),
            granting("decrypt: true")
        );
        assert!(
            suggested(&courier.ask(words, &granting("decrypt: true"))).starts_with("gpg_keydir: ")
        );
    }
}

#[test]
fn what_templates_are_allowed_is_not_for_a_plugin() {
    let courier = Courier::new();
    let by_template = ["render", "jinja", "{{ salt['cmd.run']('echo hi') }}"];
    for words in [["call", "cmd.run", "echo hi"], by_template] {
        let refusal = courier.ask(&words, "allow: [commands]");
        assert_eq!(courier.got(&words, suggested(&refusal)), "hi");
    }
}

#[test]
fn a_plugin_reads_only_its_granted_directories() {
    let courier = Courier::new();
    courier.0.write("own/a", "own");
    courier.0.write("pillar/a", "hunter2");
    assert_eq!(courier.got(&["read", "a"], ""), Value::Null);
    assert_eq!(courier.got(&["read", "a"], &granting("files: [own]")), "own");
    courier.ask(&["read", "../pillar/a"], &granting("files: [own]")).fails_with(&["outside"]);
}

#[test]
fn no_credential_is_in_what_a_plugin_can_see() {
    let settings = granting("sql: {own: {driver: mysql, database: d, password: hunter2}}")
        + "\nmysql: {pass: hunter2}\nvault: {auth: {token: hunter2}}\nc: {consul.token: hunter2}";
    let reply = Courier::new().ask(&["opts"], &settings);
    assert_eq!(reply.json()["got"]["id"], "web1");
    reply.never_shows("hunter2");
}
