//! A plugin also builds natively, for its unit tests. There it has no capabilities.

use crate::{Result, Value, http, sql};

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
