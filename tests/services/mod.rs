//! Tests that need real servers, GnuPG, or the tools that build plugins. `tests/services/run`
//! starts the servers and runs them.

mod adapter;
mod authors;
mod daemon;
mod databases;
mod drivers;
mod gpg;
mod python;
mod replicas;
mod replicated_minions;
mod salt_minions;
mod stores;

use std::io::Write;
use std::net::TcpListener;
use std::os::unix::process::CommandExt;
use std::process::{Child, Command, Stdio};

use rustix::process::{Pid, Signal, kill_process_group};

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

fn psql(statements: &str) {
    let mut client = Command::new("psql");
    client.args("-X -v ON_ERROR_STOP=1 -U admin -d postgres".split(' '));
    tool(client.args(["-h", &setting("SERVERS"), "-p", &setting("POSTGRES_PORT")]), statements);
}

/// As [`mariadb`].
fn postgres(name: &str, statements: &str) {
    let user =
        format!("CREATE USER {name} PASSWORD 'hunter2'; CREATE DATABASE {name} OWNER {name};");
    psql(&format!("{user}\n\\c {name} {name}\n{statements}"));
}

pub fn free_port() -> u16 {
    TcpListener::bind("127.0.0.1:0").unwrap().local_addr().unwrap().port()
}

/// A server of one test's own, which ends with it, children and all.
pub struct Running(pub Child);

impl Running {
    pub fn start(command: &mut Command) -> Running {
        Running(command.process_group(0).stdout(Stdio::null()).spawn().unwrap())
    }
}

impl Drop for Running {
    fn drop(&mut self) {
        _ = (kill_process_group(Pid::from_child(&self.0), Signal::KILL), self.0.wait());
    }
}
