//! Lists a folder of the state root, for `file.recurse`.

use hostctl_roots::EntryKind;
use hostctl_sandbox::Location;
use hostctl_value::{Map, Value, map};

/// The answer to a [`Request::Listing`](hostctl_lowstate::Request::Listing).
pub fn of_folder(
    view: &hostctl_roots::View,
    folder: Location,
    keep_links: bool,
) -> Result<Value, hostctl_roots::ReadError> {
    let (environment, path) = (&folder.environment, folder.path.trim_end_matches('/'));
    let prefix = if path.is_empty() { String::new() } else { format!("{path}/") };
    let entries = view.entries(environment, &prefix)?;
    let is_folder = |(name, kind): &(String, EntryKind)| name == path && *kind != EntryKind::File;
    if entries.is_empty() && !view.entries(environment, path)?.iter().any(is_folder) {
        return Ok(Value::Null);
    }
    let (mut links, mut listing) = (Map::new(), Map::new());
    let folders = entries
        .iter()
        .filter(|(_, kind)| *kind == EntryKind::Folder)
        .map(|(name, _)| format!("{name}/"));
    for folder in [prefix.clone()].into_iter().chain(folders).filter(|_| keep_links) {
        for (name, target) in view.links(environment, &folder)? {
            links
                .or_insert(format!("{}{name}", &folder[prefix.len()..]), map! { "link" => target });
        }
    }
    for (name, kind) in &entries {
        let kind = match kind {
            EntryKind::File => "file",
            EntryKind::Folder | EntryKind::LinkedFolder => "folder",
            EntryKind::Unreadable => "unreadable",
        };
        listing.insert(&name[prefix.len()..], kind);
    }
    listing.extend(links.clone());
    listing.retain(|name, _| {
        let name = name.to_string();
        !name.match_indices('/').any(|(end, _)| links.contains(&name[..end]))
    });
    Ok(listing.into())
}
