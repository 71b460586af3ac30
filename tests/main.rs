//! End-to-end tests of the real binary and real Wasm. docs/development.md says which belongs where.

mod apply;
mod capabilities;
mod cases;
mod command_line;
mod config;
mod doctor;
mod errors;
mod fleet;
mod functions;
mod isolation;
mod limits;
mod machine;
mod machines;
mod manual;
mod minions;
mod mock;
mod plugins;
mod python;
mod sandbox;
mod saved_files;
mod serve;
mod services;
mod sources;
mod support;
mod targets;
mod templates;
