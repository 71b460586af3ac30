//! What Salt's settings decide about a key that no operator has looked at.

use std::fs;
use std::os::unix::fs::PermissionsExt;
use std::path::Path;
use std::time::Duration;

use hostctl_api::KeyState;
use hostctl_config::SaltMaster;
use hostctl_data::glob;
use hostctl_data::regex::{Flags, Regex};
use hostctl_wire::SignIn;

/// The lines of a file that only its owner may write. Any other could admit whoever wrote it.
fn lines_of(path: &Path) -> Vec<String> {
    if fs::metadata(path).is_ok_and(|status| status.permissions().mode() & 0o022 != 0) {
        tracing::warn!("{} is ignored, because others than its owner may write it", path.display());
        return vec![];
    }
    let text = fs::read_to_string(path).unwrap_or_default();
    text.lines()
        .map(str::trim)
        .filter(|line| !line.is_empty() && !line.starts_with('#'))
        .map(String::from)
        .collect()
}

/// Whether a line of the file is the id, or a glob or a regular expression for all of it.
fn lists(path: Option<&Path>, id: &str) -> bool {
    let is_pattern = |line: &str| {
        let whole = Regex::new(&format!(r"(?:{line})\Z"), Flags::default());
        whole.and_then(|regex| regex.match_start(id)).is_ok_and(|found| found.is_some())
    };
    path.is_some_and(|path| {
        lines_of(path).iter().any(|line| line == id || glob::matches(line, id) || is_pattern(line))
    })
}

/// The entries of a folder. A minion's words are compared with their names, and never make a path.
fn entries(folder: &Path) -> impl Iterator<Item = fs::DirEntry> {
    fs::read_dir(folder).into_iter().flatten().flatten()
}

/// Whether `minions_autosign` has a recent file with the id as its name. That file is used up.
fn take_stub(settings: &SaltMaster, id: &str) -> bool {
    let lifetime = Duration::from_mins(settings.autosign_timeout.into());
    let stub =
        entries(&settings.pki_dir.join("minions_autosign")).find(|entry| entry.file_name() == id);
    stub.is_some_and(|stub| {
        let age = stub
            .metadata()
            .and_then(|status| status.modified())
            .map(|time| time.elapsed().unwrap_or_default());
        fs::remove_file(stub.path()).is_ok()
            && age.is_ok_and(|age| lifetime.is_zero() || age < lifetime)
    })
}

fn has_listed_grain(folder: &Path, request: &SignIn) -> bool {
    entries(folder).any(|entry| {
        let value = entry.file_name().to_str().and_then(|name| request.autosign_grains.get(name));
        value.is_some_and(|value| lines_of(&entry.path()).contains(&value.to_string()))
    })
}

/// The state that the settings give a new or a pending key.
pub fn decide(settings: &SaltMaster, request: &SignIn) -> KeyState {
    if lists(settings.autoreject_file.as_deref(), &request.id) {
        return KeyState::Rejected;
    }
    let is_signed = settings.auto_accept
        || lists(settings.autosign_file.as_deref(), &request.id)
        || settings
            .autosign_grains_dir
            .as_ref()
            .is_some_and(|folder| has_listed_grain(folder, request))
        || take_stub(settings, &request.id);
    if is_signed { KeyState::Accepted } else { KeyState::Pending }
}
