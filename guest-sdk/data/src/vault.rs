//! The paths of Vault's key-value engine.

use hostctl_value::Value;

/// Where a mount of version 2 keeps one `part` of a secret: `data` or `metadata`. It is `None` for a
/// mount of version 1. `mount` is what `sys/internal/ui/mounts` says of the path.
pub fn versioned_path(mount: &Value, path: &str, part: &str) -> Option<String> {
    mount.get("options")?.get("version")?.as_str().filter(|version| *version == "2")?;
    let mount = mount.get("path").and_then(Value::as_str).unwrap_or_default();
    let name: Vec<_> = path.split('/').collect();
    let (mount, name) = name.split_at(mount.split_terminator('/').count().min(name.len()));
    let name = name.strip_prefix(&[part]).unwrap_or(name);
    Some([mount, &[part], name].concat().join("/"))
}
