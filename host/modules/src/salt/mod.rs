//! A folder for each Salt module. `saltmod` is the state module that trees call `salt`.

mod alias;
mod alternatives;
mod apache;
mod archive;
mod blockdev;
pub mod cmd;
mod config;
mod cp;
mod cron;
mod debconf;
mod defaults;
mod disk;
pub mod docker;
mod environ;
mod event;
mod file;
mod fileserver;
mod gem;
mod git;
pub mod grains;
mod group;
mod hashutil;
mod host;
mod http;
mod ini;
mod jinja;
mod key;
mod kmod;
mod locale;
mod log;
mod manage;
mod r#match;
pub mod mine;
mod module;
mod mount;
pub mod network;
mod npm;
mod pillar;
mod pip;
mod pkg;
mod pkgrepo;
mod postgres;
mod ps;
mod publish;
mod random;
mod salt_version;
pub mod saltmod;
mod saltutil;
pub mod schedule;
pub mod sdb;
mod service;
mod slsutil;
mod ssh_auth;
mod ssh_known_hosts;
mod state;
mod status;
mod sys;
mod sysctl;
mod system;
mod test;
mod timezone;
mod user;
mod virtualenv;
pub(crate) mod x509;

use crate::module::Module;

pub static MODULES: &[Module] = &[
    alias::MODULE,
    alternatives::MODULE,
    apache::MODULE,
    archive::MODULE,
    blockdev::MODULE,
    cmd::MODULE,
    config::MODULE,
    cp::MODULE,
    cron::MODULE,
    debconf::MODULE,
    defaults::MODULE,
    disk::MODULE,
    docker::MODULE,
    environ::MODULE,
    event::MODULE,
    file::MODULE,
    file::changing::MODULE,
    file::editing::MODULE,
    file::inspecting::MODULE,
    fileserver::MODULE,
    gem::MODULE,
    git::MODULE,
    grains::MODULE,
    group::MODULE,
    hashutil::MODULE,
    host::MODULE,
    http::MODULE,
    ini::MODULE,
    jinja::MODULE,
    key::MODULE,
    kmod::MODULE,
    locale::MODULE,
    log::MODULE,
    manage::MODULE,
    r#match::MODULE,
    mine::MODULE,
    module::MODULE,
    mount::MODULE,
    network::MODULE,
    npm::MODULE,
    pillar::MODULE,
    pip::MODULE,
    pkg::MODULE,
    pkgrepo::MODULE,
    postgres::MODULE,
    ps::MODULE,
    publish::MODULE,
    random::MODULE,
    salt_version::MODULE,
    saltmod::MODULE,
    saltutil::MODULE,
    schedule::MODULE,
    sdb::MODULE,
    service::MODULE,
    slsutil::MODULE,
    ssh_auth::MODULE,
    ssh_known_hosts::MODULE,
    state::MODULE,
    status::MODULE,
    sys::MODULE,
    sysctl::MODULE,
    system::MODULE,
    test::MODULE,
    timezone::MODULE,
    user::MODULE,
    virtualenv::MODULE,
    x509::MODULE,
];
