//! The `gem` module.

use std::path::PathBuf;

use hostctl_lowstate::{Result, Returned, redact};
use hostctl_system::accounts::home_of;
use hostctl_system::processes::Program;
use hostctl_value::{Map, Value, map};

use crate::arguments::{Arguments, Filled, Line, Word, arguments, same_arguments};
use crate::context::Context;
use crate::function::command;
use crate::module::Module;
use crate::plan::Plan;
use crate::signature::Bound;
use crate::state::{State, state};

pub const MODULE: Module = Module {
    functions: &[
        command(
            "gem.install",
            "gems, ruby=None, gem_bin=None, runas=None, version=None, rdoc=False, ri=False, \
             pre_releases=False, proxy=None, source=None",
            |context, arguments| {
                let (names, arguments) = (names(&arguments)?, arguments.renamed(RENAMED));
                let install =
                    Options::read(&arguments)?.install(Gem::read(&arguments)?.command(context));
                printed(install.args(names))
            },
        ),
        command(
            "gem.list",
            "prefix='', ruby=None, runas=None, gem_bin=None",
            |context, arguments| {
                let prefix = arguments.get::<Option<Filled<Word>>>("prefix")?;
                Ok(Gem::read(&arguments.renamed(RENAMED))?.list(context, prefix.as_deref())?.into())
            },
        ),
        command(
            "gem.uninstall",
            "gems, ruby=None, runas=None, gem_bin=None",
            |context, arguments| {
                let names = names(&arguments)?;
                printed(
                    Gem::read(&arguments.renamed(RENAMED))?
                        .command(context)
                        .args(UNINSTALL)
                        .args(names),
                )
            },
        ),
    ],
    states: &[
        state::<Installed>("gem.installed"),
        state::<Removed>("gem.removed"),
        state::<Source<true>>("gem.sources_add").named_by_url(),
        state::<Source<false>>("gem.sources_remove").named_by_url(),
    ],
    ..Module::EMPTY
};

const RENAMED: &[(&str, &str)] = &[("runas", "user")];
const UNINSTALL: [&str; 3] = ["uninstall", "--all", "--executables"];

fn names(arguments: &Bound) -> Result<Vec<String>> {
    let given: Vec<String> = arguments.get("gems")?;
    let words: Value = given.iter().flat_map(|names| names.split_whitespace()).collect();
    let names: Vec<Word> = crate::arguments::take(&map! { "gems" => words }, &["gems"], None)?;
    Ok(names.into_iter().map(|name| name.0).collect())
}

fn printed(program: Program) -> Result<Returned> {
    Ok(program.output()?.trim_end().into())
}

arguments! {
    /// The arguments that choose a Ruby, and the user who runs it.
    pub struct Gem { gem_bin: Option<Filled>, user: Option<Filled>, ruby: Option<Filled<Word>> }
}

impl Gem {
    /// The `gem` of RVM or rbenv if the user has one, as in Salt, and else the machine's.
    fn command<'a>(&self, context: &'a Context) -> Program<'a> {
        let (user, ruby) = (self.user.as_deref(), self.ruby.as_deref());
        let home = user.filter(|user| *user != "root").and_then(home_of);
        let root = |name: &str| {
            let own = home.as_ref().map(|home| home.join(format!(".{name}")));
            let root = own.unwrap_or_else(|| PathBuf::from("/usr/local").join(name));
            (self.gem_bin.is_none() && context.files().is_file(root.join("bin").join(name)))
                .then_some(root)
        };
        let gem = if let Some(rvm) = root("rvm") {
            context.program(rvm.join("bin/rvm")).args([ruby.unwrap_or("default"), "do", "gem"])
        } else if let Some(root) = root("rbenv") {
            let rbenv = context.program(root.join("bin/rbenv")).env("RBENV_ROOT", &root);
            ruby.iter()
                .fold(rbenv, |rbenv, ruby| rbenv.env("RBENV_VERSION", ruby))
                .args(["exec", "gem"])
        } else {
            context.program(self.gem_bin.as_deref().unwrap_or("gem"))
        };
        gem.run_by(user)
    }

    /// The installed versions of each gem, from rows of `NAME (VERSION, VERSION)`.
    fn list(&self, context: &Context, prefix: Option<&str>) -> Result<Map> {
        let parse = |line: &str| {
            let (name, versions) = line.strip_suffix(')')?.split_once(" (")?;
            Some((name.to_owned(), versions.split(", ").collect::<Value>()))
        };
        Ok(self
            .command(context)
            .arg("list")
            .args(prefix)
            .output()?
            .lines()
            .filter_map(parse)
            .collect())
    }
}

arguments! {
    /// The arguments that say how a gem is installed.
    pub struct Options {
        version: Option<Filled<Line>>,
        rdoc: bool,
        ri: bool,
        pre_releases: bool,
        proxy: Option<Filled<Word>>,
        source: Option<Filled<Word>>,
    }
}

impl Options {
    fn install<'a>(&self, gem: Program<'a>) -> Program<'a> {
        gem.arg("install")
            .option("--version", self.version.as_deref())
            .flag("--no-document", !(self.rdoc && self.ri))
            .flag("--prerelease", self.pre_releases)
            .option("--http-proxy", self.proxy.as_deref())
            .option("--source", self.source.as_deref())
    }
}

arguments! {
    /// The state `gem.installed`.
    pub struct Installed { name: Word } with { gem: Gem, options: Options }
}

impl State for Installed {
    fn check<'a>(&'a self, context: &'a Context) -> Result<Plan<'a>> {
        let name = &*self.name;
        let query = self.gem.command(context).args(["list", "--installed", "--exact", name]);
        if query.option("--version", self.options.version.as_deref()).succeeds()? {
            return Plan::unchanged(format_args!("{name} is installed"));
        }
        Plan::change(name, "installed", map! { name => "Installed" }, move |_| {
            self.options.install(self.gem.command(context)).arg(name).finish()
        })
    }
}

arguments! {
    /// The state `gem.removed`, and the arguments of the states on sources.
    pub struct Removed { name: Word } with { gem: Gem }
}

impl State for Removed {
    fn check<'a>(&'a self, context: &'a Context) -> Result<Plan<'a>> {
        let name = &*self.name;
        if !self.gem.list(context, Some(name))?.contains(name) {
            return Plan::unchanged(format_args!("{name} is not installed"));
        }
        Plan::change(name, "removed", map! { name => "Removed" }, move |_| {
            self.gem.command(context).args(UNINSTALL).arg(name).finish()
        })
    }
}

/// The state `gem.sources_add`, or `gem.sources_remove` if `WANTED` is false.
pub struct Source<const WANTED: bool>(Removed);

same_arguments!([const WANTED: bool] Source<WANTED>, Removed);

impl<const WANTED: bool> State for Source<WANTED> {
    fn check<'a>(&'a self, context: &'a Context) -> Result<Plan<'a>> {
        let (Removed { name, gem }, shown) = (&self.0, redact(&self.0.name));
        if gem.command(context).arg("sources").output()?.lines().any(|line| line == &**name)
            == WANTED
        {
            return Plan::unchanged(format_args!("The source {shown} is as wanted"));
        }
        let (flag, done) = if WANTED { ("--add", "Installed") } else { ("--remove", "Removed") };
        Plan::change(&shown, &done.to_lowercase(), map! { &shown => done }, move |_| {
            gem.command(context).args(["sources", flag, name]).finish()
        })
    }
}
