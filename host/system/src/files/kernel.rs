//! The file operations that only Linux has. Elsewhere no run begins, but the crate must build, to
//! check states.

use std::fs::File;
use std::path::Path;

use rustix::fs::{self, AtFlags, Mode, OFlags};

cfg_select! {
    target_os = "linux" => {
        pub const HANDLE_ONLY: OFlags = OFlags::PATH;
        pub const ON_HANDLE: AtFlags = AtFlags::EMPTY_PATH;
        pub use fs::syncfs as sync_file_system;

        pub fn make_node(folder: &File, name: &Path, kind: fs::FileType, (major, minor): (u32, u32)) -> rustix::io::Result<()> {
            fs::mknodat(folder, name, kind, Mode::empty(), fs::makedev(major, minor))
        }

        /// Opens a path that has no link in it, or gives `None` if the kernel refuses.
        pub fn open_without_links(path: &Path, flags: OFlags) -> Option<File> {
            let strictly = fs::ResolveFlags::NO_SYMLINKS;
            fs::openat2(fs::CWD, path, flags, Mode::empty(), strictly).ok().map(File::from)
        }
    }
    _ => {
        pub const HANDLE_ONLY: OFlags = OFlags::empty();
        pub const ON_HANDLE: AtFlags = AtFlags::empty();
        pub use fs::fsync as sync_file_system;

        pub fn make_node(_: &File, _: &Path, _: fs::FileType, _: (u32, u32)) -> rustix::io::Result<()> {
            Err(rustix::io::Errno::NOSYS)
        }

        pub fn open_without_links(_: &Path, _: OFlags) -> Option<File> {
            None
        }
    }
}

pub fn mode(bits: u32) -> Mode {
    Mode::from_raw_mode(bits as _)
}
