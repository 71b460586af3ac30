//! The example site, on a machine with no Python.

use std::process::Command;

use super::Machine;
use crate::support::{Reply, repository};

#[test]
#[ignore = "needs tests/machines/run"]
fn the_example_site_converges() {
    let machine = Machine::plain();
    Reply::of(
        Command::new("cp").arg("-r").arg(repository().join("example")).arg(machine.site.path("")),
    )
    .text();
    let apply = |flags: &str| {
        machine.run(&format!("cd /site; hostctl apply -c example --out json {flags}"))
    };
    apply("--test").is("pppp");
    apply("").is("cccc");
    apply("").is("ssss");
    let facts = "id -Gn deploy; stat -c '%U:%G %a' /etc/nginx/conf.d/shop.conf; grep -o 'web1[a-z.]*' /etc/nginx/conf.d/shop.conf
        service nginx status >/dev/null; ! command -v python3";
    assert_eq!(machine.sh(facts), "deploy adm\nroot:www-data 644\nweb1.example.com");
}
