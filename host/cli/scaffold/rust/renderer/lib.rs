use std::collections::BTreeMap;

use hostctl_sdk::{Minion, Result};

/// Reads lines of `name = value`.
fn render(_minion: Minion, text: String) -> Result<BTreeMap<String, String>> {
    let mut data = BTreeMap::new();
    for (index, line) in text.lines().enumerate() {
        if !line.trim().is_empty() && !line.starts_with('#') {
            let (name, value) =
                line.split_once('=').ok_or(format!("line {} has no =", index + 1))?;
            data.insert(name.trim().into(), value.trim().into());
        }
    }
    Ok(data)
}

hostctl_sdk::renderer!(render);
