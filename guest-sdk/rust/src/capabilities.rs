//! The capabilities that are one call each.

use crate::{Result, imports};

/// Runs the command line that the operator granted under `name`, and gives its standard output.
pub fn run_command(name: &str, input: &[u8]) -> Result<Vec<u8>> {
    imports::run(name, input)
}

/// The secret that the operator granted under `name`.
pub fn secret(name: &str) -> Result<String> {
    imports::secret(name)
}

/// Decrypts an OpenPGP message with the site's keys.
pub fn decrypt(message: &[u8]) -> Result<Vec<u8>> {
    imports::decrypt(message)
}
