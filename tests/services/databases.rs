//! PostgreSQL and MariaDB.

use serde_json::json;

use super::{mariadb, postgres, psql, setting};
use crate::capabilities::{Courier, granting};
use crate::support::Site;

const TABLE: &str = "
    CREATE TABLE t(minion VARCHAR(40), k VARCHAR(9), n INT, f FLOAT, v TEXT);
    INSERT INTO t VALUES ('web1', 'app', 1, 0.1, 'é 50%'),
        ('web1', 'db', NULL, 2, 'b'), ('db1', 'x', 0, 0, 'secret');";

/// Each driver with its port, after making the same table in both.
fn both(name: &str) -> [(&'static str, String); 2] {
    postgres(name, TABLE);
    mariadb(name, TABLE);
    [("postgres", setting("POSTGRES_PORT")), ("mysql", setting("MARIADB_PORT"))]
}

fn grant(driver: &str, port: &str, name: &str, options: &str) -> String {
    granting(&format!(
        "sql: {{own: {{driver: {driver}, host: 127.0.0.1, port: {port}, user: {name}, \
            password: hunter2, database: {name}, {options}}}}}"
    ))
}

#[test]
#[ignore = "needs tests/services/run"]
fn salts_settings_work_unchanged_and_the_id_is_bound() {
    for (driver, port) in both("plain") {
        let site = Site::with(&[]);
        let settings = format!(
            "{driver}: {{host: 127.0.0.1, port: {port}, user: plain, pass: hunter2, db: plain}}
ext_pillar:
  - {driver}:
      rows: {{query: 'SELECT k, n, f, v FROM t WHERE minion = %s', depth: 1}}
      like: \"SELECT k, v FROM t WHERE minion = %s AND v LIKE '%%50%%';\"\n"
        );
        site.configure(&settings);
        let rows =
            json!({"app": {"n": 1, "f": 0.1, "v": "é 50%"}, "db": {"n": null, "f": 2.0, "v": "b"}});
        site.gives_as_salt("--root pillar", json!({"rows": rows, "like": {"app": "é 50%"}}));
        assert_eq!(
            site.pillar(&format!("{settings}id: \"' OR ''='\"")).json(),
            json!({"rows": {}, "like": {}})
        );
        site.pillar(&settings.replace("hunter2", "hunter3"))
            .fails_with(&[driver, "plain"])
            .never_shows("hunter");
        site.pillar(&settings.replace("FROM t", "FROM absent"))
            .fails_with(&["query 'like'", "absent"]);
    }
}

#[test]
#[ignore = "needs tests/services/run"]
fn every_common_type_arrives() {
    let ([(_, postgres), (_, mariadb)], courier) = (both("kinds"), Courier::new());
    let common = "CAST(1.50 AS DECIMAL(4, 2)), DATE '2024-01-02', TIMESTAMP '2024-01-02 00:00:00', \
        TIMESTAMP '2024-01-02 03:04:05', TIME '03:04:05'";
    let texts = ["1.50", "2024-01-02", "2024-01-02 00:00:00", "2024-01-02 03:04:05", "03:04:05"];
    let own = r#"SELECT true, '\x00ff'::bytea, '{"a": [1]}'::jsonb, ARRAY[1, 2],
        '10.0.0.1'::inet, NULL::uuid, 1::int2 -- end"#;
    let got = courier.got(
        &["query", "own", &format!("SELECT {common}"), own],
        &grant("postgres", &postgres, "kinds", ""),
    );
    assert_eq!(
        got,
        json!([[texts], [[true, "b'\\x00\\xff'", {"a": [1]}, [1, 2], "10.0.0.1", null, 1]]])
    );
    let own = "SELECT UNHEX('00ff'), CAST(18446744073709551615 AS UNSIGNED)";
    let got = courier.got(
        &["query", "own", &format!("SELECT {common}"), own],
        &grant("mysql", &mariadb, "kinds", ""),
    );
    assert_eq!(got, json!([[texts], [["b'\\x00\\xff'", u64::MAX]]]));
}

#[test]
#[ignore = "needs tests/services/run"]
fn a_connection_is_used_again_and_each_query_is_bounded() {
    let courier = Courier::new();
    let statements = [
        [
            "SELECT pg_backend_pid()",
            "SELECT pg_sleep(60)",
            "SELECT generate_series(1, 2000000000)",
            "SELECT repeat('x', 50000000)",
        ],
        [
            "SELECT CONNECTION_ID()",
            "SELECT SLEEP(60)",
            "SELECT seq FROM seq_1_to_2000000000",
            "SELECT REPEAT('x', 9000000)",
        ],
    ];
    for ((driver, port), [session, slow, endless, huge]) in
        both("bounded").into_iter().zip(statements)
    {
        let settings = grant(driver, &port, "bounded", "");
        let sessions = courier.got(&["query", "own", session, session], &settings);
        assert!(sessions[0][0][0].is_number() && sessions[0] == sessions[1], "{sessions}");
        courier
            .ask(&["query", "own", slow], &format!("{settings}\nlimits: {{call_seconds: 1}}"))
            .fails_with(&["limits.call_seconds"]);
        for statement in [endless, huge] {
            courier
                .ask(&["query", "own", statement], &format!("{settings}\nlimits: {{reply_mb: 1}}"))
                .fails_with(&["limits.reply_mb"]);
        }
    }
}

#[test]
#[ignore = "needs tests/services/run"]
fn a_query_leaves_no_role_and_no_transaction_to_the_next() {
    postgres("tidy", "");
    psql("CREATE ROLE other; GRANT other TO tidy");
    let (begin, look) = (
        "BEGIN ISOLATION LEVEL SERIALIZABLE",
        "SELECT current_user::text, current_setting('transaction_isolation')",
    );
    let got = Courier::new().got(
        &["query", "own", "SET ROLE other", look, begin, look],
        &grant("postgres", &setting("POSTGRES_PORT"), "tidy", ""),
    );
    let fresh = json!([["tidy", "read committed"]]);
    assert_eq!(got, json!([[], fresh, [], fresh]));
}

#[test]
#[ignore = "needs tests/services/run"]
fn tls_checks_the_servers_certificate() {
    let courier = Courier::new();
    let is_encrypted = [
        "SELECT ssl::int FROM pg_stat_ssl WHERE pid = pg_backend_pid()",
        "SELECT variable_value <> '' FROM information_schema.session_status \
            WHERE variable_name = 'Ssl_cipher'",
    ];
    for ((driver, port), statement) in both("careful").into_iter().zip(is_encrypted) {
        let ask = |options: &str| {
            courier.ask(&["query", "own", statement], &grant(driver, &port, "careful", options))
        };
        assert_eq!(
            ask(&format!("ca_file: {}/ca.pem", setting("SERVERS"))).json()["got"],
            json!([[[1]]])
        );
        ask("tls: true").fails_with(&["certificate"]);
        // As with each server's own client, TLS is used unasked, and then not checked.
        assert_eq!(ask("").json()["got"], json!([[[1]]]));
    }
}
