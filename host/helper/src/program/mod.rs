//! Detects grains and runs the executor on a target. It renders nothing, and keeps nothing.

mod os;
mod serve;

use std::ffi::OsString;
use std::io::{self, Write};
use std::path::Path;
use std::process::ExitCode;

fn run(arguments: &[OsString]) -> io::Result<()> {
    os::use_built_in_name_services();
    match arguments {
        [] => {
            // The first process of an image's build is given no order, and only waits.
            if std::process::id() == 1 {
                os::reap_orphans();
            }
            serve::until_closed()
        }
        [mode, root] if mode == "chroot" => {
            os::enter_root(Path::new(root)).and_then(|()| serve::until_closed())
        }
        [mode, folder] if mode == "remove" => std::fs::remove_dir_all(folder),
        [mode] if mode == "build-id" => write!(io::stdout(), "{}", build_id()),
        _ => Err(io::Error::other("this program is for hostctl to run")),
    }
}

/// An identifier that differs between any two builds of this library.
pub fn build_id() -> String {
    format!("{:?}", std::any::TypeId::of::<crate::ToHelper>())
}

/// The helper's entry point.
pub fn main() -> ExitCode {
    let Err(error) = run(&std::env::args_os().skip(1).collect::<Vec<_>>()) else {
        return ExitCode::SUCCESS;
    };
    eprintln!("{error}");
    ExitCode::FAILURE
}
