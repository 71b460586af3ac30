//! The commands that the manual shows.

use std::fs;
use std::process::Command;

use super::{is_up_to_date, pages};
use crate::support::{HOSTCTL, Reply, Site, repository};

/// A repository whose one commit is `example/`.
fn example() -> Site {
    let site = Site::with(&[]);
    site.link("bin/hostctl", HOSTCTL);
    Reply::of(Command::new("cp").arg("-r").arg(repository().join("example")).arg(site.path("")))
        .text();
    run(&site, "git init -q && git add . && git -c user.name=a -c user.email=a commit -qm a");
    site
}

/// Gives all that it printed.
fn run(site: &Site, line: &str) -> String {
    let path = format!("{}:{}", site.path("bin").display(), std::env::var("PATH").unwrap());
    let mut shell = Command::new("sh");
    shell.arg("-c").arg(format!("exec 2>&1; {line}")).current_dir(site.path("example"));
    Reply::of(shell.env_clear().env("PATH", path).env("HOME", site.path("home"))).stdout
}

#[test]
fn each_console_block_shows_what_its_commands_print() {
    let mut count = 0;
    for page in pages() {
        let text = fs::read_to_string(&page).unwrap();
        let mut parts = text.split("```console\n");
        let (mut expected, site) = (parts.next().unwrap().to_owned(), example());
        for (block, rest) in parts.map(|part| part.split_once("```\n").unwrap()) {
            expected += "```console\n";
            for line in block.lines().filter_map(|line| line.strip_prefix("$ ")) {
                expected += &format!("$ {line}\n{}", run(&site, line));
                count += 1;
            }
            expected.extend(["```\n", rest]);
        }
        is_up_to_date(&page, &expected);
    }
    assert!(count > 0);
}

/// These need a master, hosts or a toolchain, and have tests of their own.
#[test]
fn each_command_line_of_an_sh_block_is_accepted() {
    let mut count = 0;
    for text in pages().iter().map(|page| fs::read_to_string(page).unwrap()) {
        let blocks = text.split("```sh\n").skip(1).map(|part| part.split_once("```").unwrap().0);
        let lines = blocks.flat_map(str::lines).filter_map(|line| line.strip_prefix("hostctl "));
        for line in lines.filter(|line| !line.contains('[')) {
            let words = shlex::split(line).unwrap().into_iter();
            let words = words.take_while(|word| !["&", ">", "|"].contains(&word.as_str()));
            Reply::of(Command::new(HOSTCTL).args(words).arg("--help")).text();
            count += 1;
        }
    }
    assert!(count > 0);
}
