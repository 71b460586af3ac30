//! Tests that need real servers, GnuPG, or the tools that build plugins. `tests/services/run`
//! starts the servers and runs them.

mod authors;
mod databases;
mod gpg;
mod python;
mod stores;

use std::io::Write;
use std::process::{Command, Stdio};

fn setting(name: &str) -> String {
    std::env::var(format!("TEST_{name}")).expect("run these tests with tests/services/run")
}

/// Runs a server's own client, or GnuPG, and gives its output.
fn tool(command: &mut Command, input: impl AsRef<[u8]>) -> String {
    let piped = command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped());
    let mut child = piped.spawn().unwrap();
    child.stdin.take().unwrap().write_all(input.as_ref()).unwrap();
    let output = child.wait_with_output().unwrap();
    assert!(output.status.success(), "{command:?}: {}", String::from_utf8_lossy(&output.stderr));
    String::from_utf8(output.stdout).unwrap()
}

/// Makes a database, and a user of the same name whose password is `hunter2`.
fn mariadb(name: &str, statements: &str) {
    let mut client = Command::new("mariadb");
    client
        .args(["--no-defaults", "--default-character-set=utf8mb4", "-u", "root", "-S"])
        .arg(setting("SERVERS") + "/maria.sock");
    let user =
        format!("CREATE USER {name} IDENTIFIED BY 'hunter2'; GRANT SELECT ON {name}.* TO {name}");
    tool(
        &mut client,
        format!("CREATE DATABASE {name} CHARACTER SET utf8mb4; {user}; USE {name}; {statements}"),
    );
}
