//! A plugin also builds natively, for its unit tests. There it has no capabilities.

use crate::{Map, Result, Value, http, sql};

fn outside<T>() -> Result<T> {
    Err("capabilities work only in the sandbox; use `hostctl plugin test`".into())
}

pub fn send(_: http::Request) -> Result<http::Response> {
    outside()
}

pub fn query(_: &str, _: &str, _: &[Value]) -> Result<sql::Rows> {
    outside()
}

pub fn run(_: &str, _: &[u8]) -> Result<Vec<u8>> {
    outside()
}

pub fn secret(_: &str) -> Result<String> {
    outside()
}

pub fn decrypt(_: &[u8]) -> Result<Vec<u8>> {
    outside()
}

pub fn call_state(_: &str, _: Map, _: bool) -> Result<Option<Value>> {
    outside()
}

pub fn read(_: &str) -> Result<Option<Vec<u8>>> {
    outside()
}

pub fn write(_: &str, _: &[u8], _: u32) -> Result<()> {
    outside()
}

pub fn remove(_: &str) -> Result<()> {
    outside()
}
