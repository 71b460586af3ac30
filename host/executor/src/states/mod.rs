//! The state functions. Each is a struct of arguments that implements [`State`], and a line in
//! [`FUNCTIONS`].

mod alternatives;
mod archive;
mod cmd;
mod cron;
mod debconf;
pub mod errands;
mod file;
mod git;
mod grains;
mod group;
mod host;
mod ini;
mod locale;
mod module;
mod pip;
mod pkg;
mod pkgrepo;
mod service;
mod ssh_auth;
mod ssh_known_hosts;
mod sysctl;
mod test;
mod timezone;
mod user;

pub use cmd::{Shell, run_command};
pub use file::{Accumulated, accumulated_for, recursed_files};
pub use grains::{store_grain, stored_grains};
use hostctl_value::Map;
pub use module::module_calls;
pub use pkg::{PackageCache, refresh_packages};
pub use service::Init;

use crate::arguments::Arguments;
use crate::context::Context;
use crate::failure::Result;
use crate::plan::{Plan, State};

pub struct Definition {
    name: &'static str,
    pub read: fn(&Map) -> Result<Box<dyn State>>,
    pub names: fn() -> Vec<&'static str>,
    pub ignored: fn() -> Vec<&'static str>,
}

const fn define<S: State + Arguments + 'static>(name: &'static str) -> Definition {
    Definition {
        name,
        read: |chunk| Ok(Box::new(S::read(chunk)?)),
        names: S::names,
        ignored: S::ignored,
    }
}

const FUNCTIONS: &[Definition] = &[
    define::<alternatives::Auto>("alternatives.auto"),
    define::<alternatives::Install>("alternatives.install"),
    define::<alternatives::Remove>("alternatives.remove"),
    define::<alternatives::Set>("alternatives.set"),
    define::<archive::Extracted>("archive.extracted"),
    define::<cmd::Run>("cmd.run"),
    define::<cmd::Script>("cmd.script"),
    define::<Wait<cmd::Run>>("cmd.wait"),
    define::<Wait<cmd::Script>>("cmd.wait_script"),
    define::<Wait<cmd::Run>>("cmd.watch"),
    define::<cron::Absent>("cron.absent"),
    define::<cron::EnvAbsent>("cron.env_absent"),
    define::<cron::EnvPresent>("cron.env_present"),
    define::<cron::Present>("cron.present"),
    define::<debconf::Set>("debconf.set"),
    define::<debconf::SetFile>("debconf.set_file"),
    define::<errands::ImageAbsent>("docker_image.absent"),
    define::<errands::ImagePresent>("docker_image.present"),
    define::<file::Absent>("file.absent"),
    define::<file::Accumulate>("file.accumulated"),
    define::<file::Append>("file.append"),
    define::<file::BlockReplace>("file.blockreplace"),
    define::<file::Comment>("file.comment"),
    define::<file::Copy>("file.copy"),
    define::<file::Directory>("file.directory"),
    define::<file::Exists>("file.exists"),
    define::<file::KeyValue>("file.keyvalue"),
    define::<file::EditLine>("file.line"),
    define::<file::Managed>("file.managed"),
    define::<file::Missing>("file.missing"),
    define::<file::Prepend>("file.prepend"),
    define::<file::Recurse>("file.recurse"),
    define::<file::Rename>("file.rename"),
    define::<file::Replace>("file.replace"),
    define::<file::Serialize>("file.serialize"),
    define::<file::Symlink>("file.symlink"),
    define::<file::Touch>("file.touch"),
    define::<file::Uncomment>("file.uncomment"),
    define::<git::ConfigSet>("git.config_set"),
    define::<git::ConfigUnset>("git.config_unset"),
    define::<git::Latest>("git.latest"),
    define::<grains::Absent>("grains.absent"),
    define::<grains::Present>("grains.present"),
    define::<group::Absent>("group.absent"),
    define::<group::Present>("group.present"),
    define::<host::Absent>("host.absent"),
    define::<host::Only>("host.only"),
    define::<host::Present>("host.present"),
    define::<ini::OptionsAbsent>("ini.options_absent"),
    define::<ini::OptionsPresent>("ini.options_present"),
    define::<ini::SectionsAbsent>("ini.sections_absent"),
    define::<ini::SectionsPresent>("ini.sections_present"),
    define::<locale::Present>("locale.present"),
    define::<locale::System>("locale.system"),
    define::<module::Run>("module.run"),
    define::<Wait<module::Run>>("module.wait"),
    define::<pip::Installed>("pip.installed"),
    define::<pkg::Held>("pkg.held"),
    define::<pkg::Installed>("pkg.installed"),
    define::<pkg::Latest>("pkg.latest"),
    define::<pkg::Purged>("pkg.purged"),
    define::<pkg::Removed>("pkg.removed"),
    define::<pkg::Unheld>("pkg.unheld"),
    define::<pkg::UpToDate>("pkg.uptodate"),
    define::<pkgrepo::Absent>("pkgrepo.absent"),
    define::<pkgrepo::Managed>("pkgrepo.managed"),
    define::<errands::RunFunction>("salt.function"),
    define::<errands::RunRunner>("salt.runner"),
    define::<errands::RunStates>("salt.state"),
    define::<service::Dead>("service.dead"),
    define::<service::Boot<false>>("service.disabled"),
    define::<service::Boot<true>>("service.enabled"),
    define::<service::Mask<true>>("service.masked"),
    define::<service::Running>("service.running"),
    define::<service::Mask<false>>("service.unmasked"),
    define::<ssh_auth::Absent>("ssh_auth.absent"),
    define::<ssh_auth::Manage>("ssh_auth.manage"),
    define::<ssh_auth::Present>("ssh_auth.present"),
    define::<ssh_known_hosts::Absent>("ssh_known_hosts.absent"),
    define::<ssh_known_hosts::Present>("ssh_known_hosts.present"),
    define::<sysctl::Present>("sysctl.present"),
    define::<test::CheckPillar>("test.check_pillar"),
    define::<test::Configurable>("test.configurable_test_state"),
    define::<test::Fixed<false, true>>("test.fail_with_changes"),
    define::<test::Fixed<false, false>>("test.fail_without_changes"),
    define::<test::Fixed<true, false>>("test.nop"),
    define::<test::Notification>("test.show_notification"),
    define::<test::Fixed<true, true>>("test.succeed_with_changes"),
    define::<test::Fixed<true, false>>("test.succeed_without_changes"),
    define::<timezone::System>("timezone.system"),
    define::<user::Absent>("user.absent"),
    define::<user::Present>("user.present"),
];

/// Slips that published trees have, and that Salt ignores. They get a warning in place of an error.
const STRAYS: &[(&str, &str)] = &[
    ("cmd.", "env_vars group user"),
    ("file.absent", "contents"),
    ("file.directory", "make_dirs"),
    ("file.managed", "file_mode force recurse"),
    ("file.recurse", "makedirs"),
    ("pkg.", "refresh_db"),
    ("service.disabled", "enable"),
    ("service.enabled", "enable"),
    ("", "requires"),
];

pub fn find(name: &str) -> Option<&'static Definition> {
    FUNCTIONS.iter().find(|definition| definition.name == name)
}

/// Each with its arguments.
pub fn state_functions() -> impl Iterator<Item = (&'static str, Vec<&'static str>)> {
    FUNCTIONS.iter().map(|definition| (definition.name, (definition.names)()))
}

impl Definition {
    pub fn is_stray(&self, argument: &str) -> bool {
        let mut strays = STRAYS.iter().filter(|(start, _)| self.name.starts_with(start));
        strays.any(|(_, names)| names.split(' ').any(|name| name == argument))
    }

    /// Whether a change by this chunk leaves what is known of accounts and packages true.
    pub fn is_contained(chunk: &Map) -> bool {
        let is_database =
            matches!(chunk.text("name"), Some("/etc/passwd" | "/etc/group" | "/etc/shadow"));
        !is_database && matches!(chunk.text("state"), Some("file" | "test" | "ini" | "host"))
    }
}

/// A state that acts only when one that it watches has changed.
struct Wait<S>(S);

impl<S: State> State for Wait<S> {
    fn validate(&self, context: &Context) -> Result {
        self.0.validate(context)
    }

    fn takes(&self, argument: &str) -> bool {
        self.0.takes(argument)
    }

    fn check<'a>(&'a self, _: &'a Context) -> Result<Plan<'a>> {
        Plan::settled("Nothing that it watches has changed")
    }

    fn react<'a>(&'a self, context: &'a Context) -> Result<Plan<'a>> {
        self.0.check(context)
    }
}

/// A state that is told apart from another only by its type reads the other's arguments.
macro_rules! same_arguments {
    ([$($generics:tt)*] $outer:ty, $inner:ty) => {
        impl<$($generics)*> $crate::arguments::Arguments for $outer {
            fn read(given: &hostctl_value::Map) -> $crate::failure::Result<Self> {
                $crate::arguments::Arguments::read(given).map(Self)
            }

            fn names() -> Vec<&'static str> {
                <$inner as $crate::arguments::Arguments>::names()
            }

            fn ignored() -> Vec<&'static str> {
                <$inner as $crate::arguments::Arguments>::ignored()
            }
        }
    };
}

use same_arguments;

same_arguments!([S: Arguments] Wait<S>, S);
