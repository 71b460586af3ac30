//! Vault's key-value engine, in both of its versions, for the functions that read it.

use hostctl_data::vault::versioned_path;
use hostctl_sdk::http::Request;
use hostctl_value::{Map, Value};

use crate::{Capabilities, Error, Result};

/// A Vault server, with the grant that reaches it.
pub struct KeyValues {
    url: String,
    capabilities: Capabilities,
}

impl KeyValues {
    pub fn new(url: String, capabilities: Capabilities) -> KeyValues {
        KeyValues { url, capabilities }
    }

    /// The `data` of an answer, or `None` if there is no such path or it may not be read.
    fn get(&self, path: &str, query: Option<&str>) -> Result<Option<Value>> {
        let failed = |cause: &str| Error::failed("the request to Vault failed", cause);
        let mut url = url::Url::parse(&self.url).map_err(|_| failed("its URL is not valid"))?;
        // Each name is escaped, so that a minion's id in a path cannot lead to another's secret.
        if path.split('/').any(|name| name == ".." || name == ".") {
            return Err(failed("a path must not have '.' or '..' in it"));
        }
        url.path_segments_mut()
            .map_err(|()| failed("its URL is not valid"))?
            .pop_if_empty()
            .push("v1")
            .extend(path.split('/'));
        url.set_query(query);
        let response = self.capabilities.send(Request::new("GET", url.to_string()))?;
        if matches!(response.status, 403 | 404) {
            return Ok(None);
        }
        Ok(response.json().map_err(|error| failed(&error.message))?.get("data").cloned())
    }

    fn versioned(&self, path: &str, part: &str) -> Result<Option<String>> {
        let mount = self.get(&format!("sys/internal/ui/mounts/{path}"), None)?;
        Ok(mount.and_then(|mount| versioned_path(&mount, path, part)))
    }

    /// A secret. With `has_metadata`, one of version 2 is under `data`, beside its `metadata`.
    pub fn read(&self, path: &str, has_metadata: bool) -> Result<Option<Map>> {
        let path = path.trim_matches('/');
        let versioned = self.versioned(path, "data")?;
        let whole = self.get(versioned.as_deref().unwrap_or(path), None)?;
        let secret = if versioned.is_some() && !has_metadata {
            whole.as_ref().and_then(|whole| whole.get("data"))
        } else {
            whole.as_ref()
        };
        Ok(secret.and_then(Value::as_map).cloned())
    }

    /// The names in a folder.
    pub fn list(&self, path: &str) -> Result<Option<Value>> {
        let path = path.trim_matches('/');
        let listing = self
            .get(self.versioned(path, "metadata")?.as_deref().unwrap_or(path), Some("list=true"))?;
        Ok(listing.and_then(|listing| listing.get("keys").cloned()))
    }
}
