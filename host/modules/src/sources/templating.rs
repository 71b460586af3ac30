//! The arguments that make a source a template.

use hostctl_value::Map;

use crate::arguments::{arguments, choice};

choice!(Engine { Jinja = "jinja", Python = "py", Plain = "" });

/// Arguments of Salt's own, which must not pass for variables of a template.
const UNSUPPORTED: &str = "attrs gnupghome ignore_comment_characters ignore_ordering \
    ignore_whitespace keyring selinux sig_backend signature signed_by_all signed_by_any \
    source_hash_sig win_deny_perms win_inheritance win_owner win_perms win_perms_reset";

arguments! {
    /// The arguments that make a source a template. The tree reads `context` and `defaults` when it
    /// renders.
    pub struct Templating { template: Option<Engine>, _context: Map, _defaults: Map }
}

impl Templating {
    /// Whether an argument that the state does not declare is taken as a variable of the template.
    pub fn takes(&self, argument: &str) -> bool {
        let is_template = self.template.is_some_and(|engine| engine != Engine::Plain);
        is_template && !UNSUPPORTED.split(' ').any(|name| name == argument)
    }
}
