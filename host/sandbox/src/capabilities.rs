//! The host's side of the capability interfaces.

use hostctl_capabilities::{Capabilities, Error};
use hostctl_value::{Value, cbor};
use wasmtime::Result;

use crate::Problem;
use crate::bindings::hostctl::plugin::{commands, decryption, http, secrets, sql, types as wit};
use crate::instance::Guest;

type Reply<T> = Result<Result<T, wit::Diagnostic>>;

impl From<Error> for Problem {
    fn from(error: Error) -> Problem {
        Problem::new(&error).with_help(error.help())
    }
}

impl Guest {
    fn use_capability<T>(&self, work: impl FnOnce(&Capabilities) -> Result<T, Error>) -> Reply<T> {
        self.render.is_volatile.set(true);
        self.wait_for(work)
    }

    fn note_secret(&self, secret: &[u8]) -> Result<()> {
        self.render.budget.memory.take(secret.len())?;
        self.render.secrets.borrow_mut().push(String::from_utf8_lossy(secret).into());
        Ok(())
    }

    fn wait_for<T>(&self, work: impl FnOnce(&Capabilities) -> Result<T, Error>) -> Reply<T> {
        let answer = self.serve(|| {
            let answer = self.render.budget.wait_for(|| work(&self.authority.capabilities))?;
            Ok(answer.map_err(Problem::from)?)
        })?;
        Ok(answer.map_err(Into::into))
    }
}

impl http::Host for Guest {
    fn send(&mut self, request: http::Request) -> Reply<http::Response> {
        let http::Request { method, url, headers, body } = request;
        self.use_capability(|granted| {
            let hostctl_sdk::http::Response { status, headers, body } =
                granted.send(hostctl_sdk::http::Request { method, url, headers, body })?;
            Ok(http::Response { status, headers, body })
        })
    }
}

impl sql::Host for Guest {
    fn query(
        &mut self,
        connection: String,
        statement: String,
        parameters: wit::Data,
    ) -> Reply<sql::Table> {
        let parameters = self.render.value(&parameters)?;
        self.use_capability(|granted| {
            let found = granted.query(&connection, &statement, parameters.one_or_many())?;
            let rows = wit::Data::Cbor(cbor::encode(&found.rows.into()));
            Ok(sql::Table { columns: found.columns, rows })
        })
    }
}

impl commands::Host for Guest {
    fn run(&mut self, name: String, input: Vec<u8>) -> Reply<Vec<u8>> {
        let id =
            self.render.minion.borrow().opts.get("id").map(Value::to_string).unwrap_or_default();
        self.use_capability(|granted| granted.run(&name, &id, input))
    }
}

impl secrets::Host for Guest {
    fn get(&mut self, name: String) -> Reply<String> {
        let answer = self.use_capability(|granted| granted.secret(&name))?;
        answer.iter().try_for_each(|secret| self.note_secret(secret.as_bytes()))?;
        Ok(answer)
    }
}

/// What renders are given of the site's secrets.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Secrets {
    #[default]
    Real,
    /// Made-up words take the place of decrypted text and of what masked sources give. Nothing that
    /// such a compile makes is derived from those, so all of it may be shown.
    StandIns,
    /// As `StandIns`, but no key is used and no store is asked, as in CI.
    Absent,
    /// The renderers have none of their grants, and so cannot decrypt.
    Withheld,
}

/// A made-up word to take a secret's place. `origin` must not be secret, and tells it from others.
/// The word is plain, so that it is the same in YAML, in a URL and in a shell's quotes.
pub fn stand_in(origin: &[u8]) -> String {
    format!("secret{}", &hostctl_store::sha256(origin)[..12])
}

impl decryption::Host for Guest {
    fn decrypt(&mut self, message: Vec<u8>) -> Reply<Vec<u8>> {
        // A site's keys are read once, so the same message always gives the same text.
        let mut answer = match self.render.given_secrets {
            Secrets::Absent => Ok(vec![]),
            _ => self.wait_for(|granted| granted.decrypt(&message))?,
        };
        if matches!(self.render.given_secrets, Secrets::StandIns | Secrets::Absent) {
            answer = answer.map(|_| stand_in(&message).into());
        }
        match &answer {
            Ok(text) => self.note_secret(text)?,
            Err(_) => self.render.is_volatile.set(true),
        }
        Ok(answer)
    }
}
