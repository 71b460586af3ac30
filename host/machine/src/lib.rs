//! Grains, probes and commands of the machine that hostctl runs on. Who may call which is the
//! compiler's business.

mod accounts;
mod call;
mod clock;
mod commands;
mod digest;
mod files;
mod grains;
mod interfaces;
mod packages;
mod program;

pub use accounts::{Entry as AccountEntry, entries as account_entries};
pub use call::{Arguments, CallError, Function};
pub use clock::format_time;
pub use digest::Algorithm;
pub use grains::{SLOW_GRAINS, fqdn, quick_grains, slow_grains};
pub use program::{Finished, Run, find as find_program};

/// Facts about the machine. None gives a file's contents. A filter's name starts with `|`.
pub const PROBES: &[(&str, Function)] = &[
    ("alternatives.show_current", files::current_alternative),
    ("file.directory_exists", |arguments| files::test(arguments, std::path::Path::is_dir)),
    ("file.file_exists", |arguments| files::test(arguments, std::path::Path::is_file)),
    ("file.get_gid", |arguments| files::owner(arguments, "gid")),
    ("file.get_group", |arguments| files::owner(arguments, "group")),
    ("file.get_mode", files::mode),
    ("file.get_uid", |arguments| files::owner(arguments, "uid")),
    ("file.get_user", |arguments| files::owner(arguments, "user")),
    ("file.is_link", |arguments| files::test(arguments, std::path::Path::is_symlink)),
    ("file.readdir", files::names_in_directory),
    ("file.readlink", files::link_target),
    ("group.info", accounts::group_info),
    ("network.get_hostname", |arguments| {
        arguments.bind([]).map(|[]| interfaces::hostname().into())
    }),
    ("network.ip_addrs", |arguments| interfaces::select(arguments, std::net::IpAddr::is_ipv4)),
    ("network.ip_addrs6", |arguments| interfaces::select(arguments, std::net::IpAddr::is_ipv6)),
    ("pkg.version", packages::version),
    ("pkg.version_cmp", packages::compare_versions),
    ("user.info", accounts::user_info),
    ("user.list_groups", accounts::groups_of_user),
    ("user.list_users", accounts::user_names),
    ("user.primary_group", accounts::primary_group),
    ("|file_hashsum", files::digest),
    ("|get_uid", accounts::user_id),
    ("|is_bin_file", files::is_binary),
    ("|is_empty", |arguments| {
        files::test(arguments, |path| path.metadata().is_ok_and(|file| file.len() == 0))
    }),
    ("|is_text_file", files::is_text),
    ("|list_files", files::tree),
    ("|which", commands::which),
];

/// These run programs, or read what may be secret.
pub const COMMANDS: &[(&str, Function)] = &[
    ("cmd.has_exec", |arguments| Ok(commands::which(arguments)?.is_truthy().into())),
    ("cmd.retcode", |arguments| commands::run(arguments, commands::Form::Status)),
    ("cmd.run", |arguments| commands::run(arguments, commands::Form::Output)),
    ("cmd.run_all", |arguments| commands::run(arguments, commands::Form::Everything)),
    ("cmd.run_stderr", |arguments| commands::run(arguments, commands::Form::Stderr)),
    ("cmd.run_stdout", |arguments| commands::run(arguments, commands::Form::Stdout)),
    ("cmd.shell", |arguments| commands::run(arguments, commands::Form::ShellOutput)),
    ("cmd.which", commands::which),
    ("environ.get", commands::environment_variable),
    ("file.read", files::content),
];

/// A probe or a command.
pub fn function(name: &str) -> Option<Function> {
    PROBES.iter().chain(COMMANDS).find(|(known, _)| *known == name).map(|(_, function)| *function)
}
