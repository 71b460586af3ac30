//! What Salt's database drivers allow: their queries, PgBouncer, and MySQL 8.4's login.

use std::net::TcpStream;
use std::process::Command;

use serde_json::json;

use super::{Running, free_port, postgres, setting, tool};
use crate::serve::eventually;
use crate::support::Site;

fn settings(port: &str, name: &str, query: &str) -> String {
    format!(
        "postgres: {{host: 127.0.0.1, port: {port}, user: {name}, pass: hunter2, db: {name}}}\n\
        ext_pillar: [postgres: [{}]]\n",
        json!(query)
    )
}

fn wait_for(port: u16) {
    eventually("the server's start", || TcpStream::connect(("127.0.0.1", port)).is_ok());
}

#[test]
#[ignore = "needs tests/services/run"]
fn the_id_may_stand_wherever_a_literal_may_and_stays_text() {
    postgres("literal", "");
    let (site, id) = (Site::with(&[]), r"a'); -- \ $1");
    for query in [
        "select 'k', concat(%s, '')",
        "select 'k', json_build_object('id', %s) ->> 'id'; -- a note",
        "set app.id = %s; select 'k', current_setting('app.id') where '$1;' <> ''",
    ] {
        let settings = settings(&setting("POSTGRES_PORT"), "literal", query);
        assert_eq!(site.pillar(&format!("{settings}id: {}", json!(id))).json(), json!({"k": id}));
    }
}

#[test]
#[ignore = "needs tests/services/run"]
fn pgbouncer_in_transaction_mode_serves_one_client_after_another() {
    postgres("pooled", "CREATE TYPE mood AS ENUM ('calm');");
    let (site, port) = (Site::with(&[("users", "\"pooled\" \"hunter2\"\n")]), free_port());
    let config = format!(
        "[databases]\npooled = host=127.0.0.1 port={}\n[pgbouncer]\nlisten_addr = 127.0.0.1\n\
        listen_port = {port}\nunix_socket_dir =\nauth_type = scram-sha-256\nauth_file = @ROOT@/users\n\
        pool_mode = transaction\ndefault_pool_size = 1\n",
        setting("POSTGRES_PORT")
    );
    site.write("pgbouncer.ini", site.expand(&config));
    site.chmod("", 0o755);
    let mut command = Command::new("pgbouncer");
    command.args(rustix::process::geteuid().is_root().then_some("--user=nobody"));
    let _pooler = Running::start(command.arg("--quiet").arg(site.path("pgbouncer.ini")));
    wait_for(port);
    for query in ["select 'k', 'calm' where %s <> ''", "select 'k', 'calm'::mood"].repeat(2) {
        assert_eq!(
            site.pillar(&settings(&port.to_string(), "pooled", query)).json(),
            json!({"k": "calm"})
        );
    }
}

#[test]
#[ignore = "needs tests/services/run"]
fn mysql_8_4_lets_us_in_with_its_own_certificate_and_login() {
    let (site, port) = (Site::with(&[]), free_port());
    site.write("init.sql", "CREATE DATABASE salt;\nCREATE USER salt IDENTIFIED BY 'salt' REQUIRE SSL;\nGRANT SELECT ON salt.* TO salt;\n");
    let mysqld = |flags: &str| {
        let mut command = Command::new(setting("MYSQLD"));
        let flags = format!(
            "--no-defaults --user=root --datadir=@ROOT@/data --log-error=@ROOT@/log {flags}"
        );
        command.args(site.expand(&flags).split(' '));
        command
    };
    tool(&mut mysqld("--initialize-insecure --init-file=@ROOT@/init.sql"), "");
    let _server = Running::start(&mut mysqld(&format!(
        "--bind-address=127.0.0.1 --port={port} --socket=@ROOT@/socket --mysqlx=OFF"
    )));
    wait_for(port);
    let settings = format!(
        "mysql: {{host: 127.0.0.1, port: {port}}}\next_pillar: [mysql: [\"select 'k', %s\"]]"
    );
    assert_eq!(site.pillar(&settings).json(), json!({"k": "web1"}));
}
