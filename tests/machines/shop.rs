//! `example-shop`, on four booted machines. `tests/oracle/move` also compares it with Salt.

use std::process::Command;

use crate::python::plugins;
use crate::support::{HOSTCTL, Reply, repository};

#[test]
#[ignore = "needs tests/machines/run"]
fn the_shop_is_built_from_nothing_and_its_second_run_is_quiet() {
    let roots = std::env::var("DEBIAN_ROOTS").expect("run these tests with tests/machines/run");
    let mut run = Command::new("python3");
    run.args(["-B", "-m", "move", &format!("{roots}/tools"), HOSTCTL]).arg(plugins());
    let reply = Reply::of(run.current_dir(repository().join("tests/oracle")));
    assert!(reply.text().contains("the second run is quiet"));
}
