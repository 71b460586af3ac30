//! Runs GnuPG on a folder of keys, which may be read-only.

use std::io;
use std::os::unix::fs::{PermissionsExt, symlink};
use std::path::Path;
use std::process::Command;

use hostctl_system::processes::{Child, Finished};
use tempfile::TempDir;

use crate::{Bounds, Error, Result};

pub fn run(
    directory: &Path,
    action: &str,
    input: Vec<u8>,
    bounds: Bounds,
) -> Result<Finished<Vec<u8>>> {
    let stand_in =
        writable_stand_in(directory).map_err(|cause| Error::Failed(cause.to_string()))?;
    let mut command = Command::new("gpg");
    command.arg("--homedir").arg(stand_in.as_ref().map_or(directory, TempDir::path));
    // A message must not make GnuPG ask anyone for a passphrase, or fetch a signer's key.
    command.args([
        "--batch",
        "--no-tty",
        "--pinentry-mode=error",
        "--disable-dirmngr",
        "--skip-verify",
        action,
    ]);
    let run = Child {
        command,
        input,
        stderr_to_stdout: false,
        time_limit: bounds.time,
        size_limit: bounds.size,
    };
    run.finish_with_bytes().map_err(|error| Error::of_program("gpg", error))
}

/// GnuPG must make sockets and locks in its folder. For a read-only one, this gives a private
/// folder of links to what is in it. The agent ends when that folder is removed.
fn writable_stand_in(directory: &Path) -> io::Result<Option<TempDir>> {
    let entries = directory.read_dir()?;
    if rustix::fs::access(directory, rustix::fs::Access::WRITE_OK).is_ok() {
        return Ok(None);
    }
    let stand_in =
        tempfile::Builder::new().permissions(PermissionsExt::from_mode(0o700)).tempdir()?;
    for entry in entries {
        let entry = entry?;
        let name = entry.file_name().to_string_lossy().into_owned();
        if !name.starts_with("S.") && !name.ends_with(".lock") {
            symlink(std::path::absolute(entry.path())?, stand_in.path().join(name))?;
        }
    }
    Ok(Some(stand_in))
}
