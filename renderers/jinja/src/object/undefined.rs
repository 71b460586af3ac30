use std::rc::Rc;

use super::Obj;
use crate::error::{Error, Result, error};
use crate::eval::Scope;
use crate::syntax::tree::Name;

/// Most are only tested and dropped, so the message is not made until it is needed.
pub struct Undefined {
    pub reason: Reason,
    /// Whether even printing, testing or looping over it is an error.
    pub strict: bool,
}

pub enum Reason {
    Variable(Name, Rc<Scope>),
    Member { owner: Obj, name: Obj },
    Other(String),
}

impl Undefined {
    /// For the uses that `allow_undefined` permits.
    pub fn tolerate(&self) -> Result<()> {
        if self.strict { Err(self.error()) } else { Ok(()) }
    }

    #[cold]
    pub fn error(&self) -> Error {
        match &self.reason {
            Reason::Variable(name, scope) => error!("'{name}' is undefined")
                .with_help(hostctl_data::suggestion(name, scope.names())),
            Reason::Member { owner, name } => {
                let known = match owner {
                    Obj::Dict(dict) => {
                        dict.keys().iter().filter_map(|key| key.as_str().map(Rc::from)).collect()
                    }
                    Obj::Custom(object) => object.attribute_names(),
                    _ => vec![],
                };
                let help = name.as_str().and_then(|name| hostctl_data::suggestion(name, known));
                let what = if name.as_str().is_some() { "attribute" } else { "element" };
                error!("'{} object' has no {what} {}", owner.type_name(), name.as_key_in_error())
                    .with_help(help)
            }
            Reason::Other(message) => Error::new(message),
        }
    }
}
