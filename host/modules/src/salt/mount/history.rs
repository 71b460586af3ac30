//! The options that each mount was last given. The kernel does not show all of them, so only this
//! tells that one has been dropped.

use std::path::{Path, PathBuf};

use hostctl_lowstate::Result;
use hostctl_system::files::{Access, Links, state_directory};

use crate::context::Context;
use crate::salt::file::write::Write;

fn file_for(context: &Context, point: &Path) -> Result<PathBuf> {
    let name = hostctl_system::Algorithm::SHA256.digest(point.as_os_str().as_encoded_bytes())?;
    Ok(state_directory(context.run.settings)?.join("mounts").join(name))
}

/// The options of the last mount. There are none if the record cannot be read, as in a preview
/// by a user who is not root.
pub fn recall(context: &Context, point: &Path) -> Vec<String> {
    let text = file_for(context, point).and_then(|file| context.files().read_text(&file));
    text.ok().flatten().unwrap_or_default().lines().map(String::from).collect()
}

pub fn record(context: &Context, point: &Path, options: &[String]) -> Result {
    let write = Write::text(file_for(context, point)?, options.join("\n"));
    // An option may be a password.
    let private = Write { makedirs: true, access: Access::mode(0o600), ..write };
    Write { dir_mode: Some(hostctl_system::files::Mode(0o755)), ..private }.now(context)
}

pub fn forget(context: &Context, point: &Path) -> Result {
    let file = context.files().existing(&file_for(context, point)?, Links::Keep)?;
    file.map_or(Ok(()), |file| file.remove())
}
