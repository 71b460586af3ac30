//! These are not methods of [`crate::Host`], so that a component imports only those that it calls.

use hostctl_value::cbor;

use super::bindings::hostctl::plugin as wit;
pub use super::system::{read, remove, write};
use crate::{Map, Result, Value, http, sql};

pub fn send(http::Request { method, url, headers, body }: http::Request) -> Result<http::Response> {
    let wit::http::Response { status, headers, body } =
        wit::http::send(&wit::http::Request { method, url, headers, body })?;
    Ok(http::Response { status, headers, body })
}

pub fn query(connection: &str, statement: &str, parameters: &[Value]) -> Result<sql::Rows> {
    let parameters = wit::types::Data::Cbor(cbor::encode(&parameters.to_vec().into()));
    let table = wit::sql::query(connection, statement, &parameters)?;
    let items = |list| if let Value::List(items) = list { items } else { vec![] };
    let rows = items(table.rows.into()).into_iter().map(items).collect();
    Ok(sql::Rows { columns: table.columns, rows })
}

pub fn run(name: &str, input: &[u8]) -> Result<Vec<u8>> {
    Ok(wit::commands::run(name, input)?)
}

pub fn secret(name: &str) -> Result<String> {
    Ok(wit::secrets::get(name)?)
}

pub fn decrypt(message: &[u8]) -> Result<Vec<u8>> {
    Ok(wit::decryption::decrypt(message)?)
}

pub fn call_state(function: &str, arguments: Map, is_preview: bool) -> Result<Option<Value>> {
    let arguments = wit::types::Data::Cbor(cbor::encode_map(&arguments));
    let result = wit::builtins::call_state(function, &arguments, is_preview);
    Ok(result.map_err(|failure| failure.diagnostic)?.map(Value::from))
}
