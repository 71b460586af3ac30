//! The built-in external pillars, and the rules for all of them. `cases/source-*` has those that
//! read files, and `services` those that need a real server.

mod failures;
mod local;
mod netbox;
mod order;
mod varstack;
mod web;
