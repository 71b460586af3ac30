//! A folder for each Salt module. `saltmod` is the state module that trees call `salt`.

mod alternatives;
mod archive;
pub mod cmd;
mod config;
mod cp;
mod cron;
mod debconf;
mod defaults;
pub mod docker;
mod environ;
mod file;
mod fileserver;
mod git;
pub mod grains;
mod group;
mod hashutil;
mod host;
mod ini;
mod jinja;
mod locale;
mod log;
mod manage;
mod r#match;
pub mod mine;
mod module;
pub mod network;
mod pillar;
mod pip;
mod pkg;
mod pkgrepo;
mod random;
mod salt_version;
pub mod saltmod;
mod saltutil;
mod service;
mod slsutil;
mod ssh_auth;
mod ssh_known_hosts;
mod state;
mod sysctl;
mod test;
mod timezone;
mod user;

use crate::module::Module;

pub static MODULES: &[Module] = &[
    alternatives::MODULE,
    archive::MODULE,
    cmd::MODULE,
    config::MODULE,
    cp::MODULE,
    cron::MODULE,
    debconf::MODULE,
    defaults::MODULE,
    docker::MODULE,
    environ::MODULE,
    file::MODULE,
    fileserver::MODULE,
    git::MODULE,
    grains::MODULE,
    group::MODULE,
    hashutil::MODULE,
    host::MODULE,
    ini::MODULE,
    jinja::MODULE,
    locale::MODULE,
    log::MODULE,
    r#match::MODULE,
    manage::MODULE,
    mine::MODULE,
    module::MODULE,
    network::MODULE,
    pillar::MODULE,
    pip::MODULE,
    pkg::MODULE,
    pkgrepo::MODULE,
    random::MODULE,
    salt_version::MODULE,
    saltmod::MODULE,
    saltutil::MODULE,
    service::MODULE,
    slsutil::MODULE,
    ssh_auth::MODULE,
    ssh_known_hosts::MODULE,
    state::MODULE,
    sysctl::MODULE,
    test::MODULE,
    timezone::MODULE,
    user::MODULE,
];
