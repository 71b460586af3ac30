//! The `user` module, with the states `user.present` and `user.absent`.

mod changing;
mod functions;
mod password;
mod report;

use std::collections::BTreeSet;
use std::path::PathBuf;

use changing::change;
use hostctl_lowstate::{Result, Returned, fail};
use hostctl_system::accounts::User;
use hostctl_system::files::{Attributes, Links};
use hostctl_system::processes::Program;
use hostctl_value::{Map, Value, map};
use password::Password;
use report::Snapshot;

use crate::arguments::{Line, Word, arguments};
use crate::context::Context;
use crate::function::{command, probe};
use crate::module::Module;
use crate::plan::{Plan, also_report};
use crate::signature::Bound;
use crate::state::{State, state};

pub const MODULE: Module = Module {
    functions: &[
        command(
            "user.add",
            "name, uid=None, gid=None, groups=None, home=None, shell=None, unique=True, system=False, fullname='', \
     roomnumber='', workphone='', homephone='', other='', createhome=True, *, nologinit=False, usergroup=None",
            |context, arguments| change::<Present>(context, arguments, false),
        ),
        command("user.chfullname", "name, fullname", amend),
        command("user.chgid", "name, gid", amend),
        command("user.chgroups", "name, groups, append=False", amend),
        command("user.chhome", "name, home, persist=False", amend),
        command("user.chshell", "name, shell", amend),
        command("user.chuid", "name, uid", amend),
        command("user.delete", "name, remove=False, force=False", |context, arguments| {
            change::<Absent>(context, arguments, true)
        }),
        probe("user.getent", "refresh=False", functions::getent),
        probe("user.info", "name", functions::info),
        probe("user.list_groups", "name", functions::list_groups),
        probe("user.list_users", "", functions::list_users),
        probe("user.primary_group", "name", functions::primary_group),
        probe("|get_uid", "name=None", functions::get_uid),
    ],
    states: &[state::<Absent>("user.absent"), state::<Present>("user.present")],
    ..Module::EMPTY
};

fn amend(context: &Context, arguments: Bound) -> Result<Returned> {
    change::<Present>(context, arguments, true)
}

/// The exit status of `userdel` when it could not remove a home directory or a mail spool.
const LEFT_FILES: i32 = 12;

arguments! {
    /// The state `user.present`.
    pub struct Present {
        name: Word,
        uid: Option<u32>,
        gid: Option<Word>,
        usergroup | gid_from_name: Option<bool>,
        groups: Option<Vec<Word>>,
        optional_groups: Vec<Word>,
        remove_groups: bool = true,
        home: Option<PathBuf>,
        createhome: bool = true,
        persist_home: bool,
        shell: Option<Line>,
        unique: bool = true,
        system: bool,
        nologinit: bool,
        allow_uid_change: bool,
        allow_gid_change: bool,
        fullname: Option<Line>,
        roomnumber: Option<Line>,
        workphone: Option<Line>,
        homephone: Option<Line>,
        other: Option<Line>,
    }
    with { password: Password }
    ignoring "loginclass"
}

/// Each change's name, its flag for `useradd` and `usermod`, and its value.
type Settings = Vec<(&'static str, &'static str, String)>;

impl Present {
    fn gecos(&self, old: &str) -> String {
        let old = old.splitn(5, ',').chain(std::iter::repeat(""));
        let wanted =
            [&self.fullname, &self.roomnumber, &self.workphone, &self.homephone, &self.other];
        let fields: Vec<_> =
            wanted.into_iter().zip(old).map(|(new, old)| new.as_deref().unwrap_or(old)).collect();
        fields.join(",").trim_end_matches(',').into()
    }

    /// The primary group to ask for: `gid`, or else an existing group of the user's name if the
    /// state wants that one, since `useradd` would refuse to make it again.
    fn primary_group(&self, context: &Context, is_new: bool) -> Result<Option<&Word>> {
        let mut groups = self.groups.iter().flatten().chain(&self.optional_groups);
        let is_listed = is_new && groups.any(|group| *group == self.name);
        let takes_own = (self.usergroup == Some(true) || is_listed)
            && context.accounts().group(&self.name)?.is_some();
        Ok(self.gid.as_ref().or(takes_own.then_some(&self.name)))
    }

    fn settings(&self, context: &Context, old: Option<&User>) -> Result<Settings> {
        let group = self.primary_group(context, old.is_none())?;
        let gid = group.map(|group| context.accounts().id("group", group)).transpose()?.flatten();
        let old_gecos = old.map_or("", |old| old.gecos.trim_end_matches(','));
        let home = self.home.as_ref().filter(|home| old.is_none_or(|old| old.home != **home));
        let settings = [
            (
                "uid",
                "-u",
                self.uid
                    .filter(|uid| old.is_none_or(|old| old.uid != *uid))
                    .map(|uid| uid.to_string()),
            ),
            (
                "gid",
                "-g",
                group.filter(|_| old.is_none_or(|old| Some(old.gid) != gid)).map(Word::to_string),
            ),
            ("home", "-d", home.map(|home| home.display().to_string())),
            (
                "shell",
                "-s",
                self.shell
                    .as_deref()
                    .filter(|shell| !shell.is_empty() && old.is_none_or(|old| old.shell != *shell))
                    .map(String::from),
            ),
            ("gecos", "-c", Some(self.gecos(old_gecos)).filter(|gecos| gecos != old_gecos)),
            ("groups", "-G", self.memberships(context, old)?),
        ];
        let settings: Settings = settings
            .into_iter()
            .filter_map(|(name, flag, value)| Some((name, flag, value?)))
            .collect();
        for (id, is_allowed) in [("uid", self.allow_uid_change), ("gid", self.allow_gid_change)] {
            if old.is_some() && !is_allowed && settings.iter().any(|(name, ..)| *name == id) {
                fail!(
                    "the {id} of {} would change, and its files would not follow; 'allow_{id}_change' permits that",
                    self.name
                );
            }
        }
        Ok(settings)
    }

    /// All the user's supplementary groups, joined by commas, or `None` if they are not to change.
    /// Being listed in the primary group, or unasked in the group of the user's name, is no
    /// difference.
    fn memberships(&self, context: &Context, old: Option<&User>) -> Result<Option<String>> {
        let accounts = context.accounts();
        let name_of = |group: &str| Result::Ok(accounts.group(group)?.map(|group| group.name));
        let mut wanted = BTreeSet::new();
        for group in &self.optional_groups {
            wanted.extend(name_of(group)?);
        }
        let keeps_current = !self.remove_groups || (self.groups.is_none() && wanted.is_empty());
        for group in self.groups.iter().flatten() {
            wanted.insert(name_of(group)?.unwrap_or(group.to_string()));
        }
        let Some(old) = old else {
            // `useradd` makes the group of the user's name itself.
            if self.gid.is_none() && name_of(&self.name)?.is_none() {
                wanted.remove(&*self.name);
            }
            let primary = self
                .primary_group(context, true)?
                .map(|group| name_of(group))
                .transpose()?
                .flatten();
            return Ok(wanted
                .iter()
                .any(|name| Some(name) != primary.as_ref())
                .then(|| Vec::from_iter(wanted).join(",")));
        };
        let mut current: BTreeSet<_> =
            accounts.groups_of(&self.name)?.into_iter().map(|group| group.name).collect();
        let old_primary = name_of(&old.gid.to_string())?;
        if keeps_current {
            // As in Salt, a primary group that is replaced stays as a supplementary one.
            wanted.extend(current.iter().cloned().chain(old_primary.clone()));
        }
        let primary =
            self.primary_group(context, false)?.map_or(Ok(old_primary), |new| name_of(new))?;
        let stays_listed = !self.remove_groups
            && primary.as_ref().is_some_and(|primary| current.contains(primary));
        wanted.retain(|name| Some(name) != primary.as_ref());
        current.retain(|name| {
            Some(name) != primary.as_ref() && (*name != *self.name || wanted.contains(name))
        });
        let differs = current != wanted;
        wanted.extend(primary.filter(|_| stays_listed));
        Ok(differs.then(|| Vec::from_iter(wanted).join(",")))
    }

    fn add<'a>(&self, context: &'a Context, settings: &Settings) -> Program<'a> {
        let has_group = settings.iter().any(|(name, ..)| *name == "gid");
        context
            .program("useradd")
            .arg(if self.createhome { "-m" } else { "-M" })
            .flag("-r", self.system)
            .flag("-l", self.nologinit)
            .flag("-U", self.usergroup == Some(true) && !has_group)
            .flag(
                "-N",
                self.usergroup == Some(false)
                    && context.given("usergroup").is_none_or(|given| *given == Value::Bool(false)),
            )
    }

    fn make(&self, context: &Context, old: Option<&User>, settings: &Settings) -> Result {
        let has = |wanted| settings.iter().any(|(name, ..)| *name == wanted);
        let program = match old {
            None => self.add(context, settings),
            Some(_) if settings.is_empty() => return Ok(()),
            Some(_) => context.program("usermod").flag("-m", self.persist_home && has("home")),
        };
        let program = settings
            .iter()
            .fold(program, |program, (_, flag, value)| program.args([flag, value.as_str()]));
        program.flag("-o", !self.unique && has("uid")).arg(&*self.name).finish()
    }

    fn make_home(&self, context: &Context) -> Result {
        let user = context.accounts().existing_user(&self.name)?;
        let place =
            context.files().with_parents(&user.home, Links::Follow, Some(Attributes::default()))?;
        context
            .files()
            .make_folder(
                &place,
                Attributes { uid: Some(user.uid), gid: Some(user.gid), mode: Some(0o755) },
            )
            .map(drop)
    }
}

impl State for Present {
    fn validate(&self, _: &Context) -> Result {
        if [&self.fullname, &self.roomnumber, &self.workphone]
            .into_iter()
            .flatten()
            .any(|field| field.contains(','))
        {
            fail!("'fullname', 'roomnumber' and 'workphone' cannot hold a comma");
        }
        Ok(())
    }

    fn check<'a>(&'a self, context: &'a Context) -> Result<Plan<'a>> {
        let (name, accounts) = (&*self.name, context.accounts());
        let old = accounts.user(name)?;
        let settings = self.settings(context, old.as_ref())?;
        let amendment = self.password.amendment(accounts.entry("shadow", name)?.as_ref());
        let lacks_home = self.createhome
            && old.as_ref().is_some_and(|old| {
                !context.files().is_dir(self.home.as_ref().unwrap_or(&old.home))
            });
        let mut changes = Map::from_iter(old.is_none().then_some(("name", name)));
        changes.extend(settings.iter().map(|(name, _, value)| match *name {
            "groups" => (*name, value.split_terminator(',').collect()),
            _ => (*name, Value::from(value)),
        }));
        changes.extend(amendment.changes());
        changes.extend(lacks_home.then_some(("createhome", true)));
        if changes.is_empty() {
            return Plan::unchanged(format_args!("User {name} is up to date"));
        }
        Plan::change(
            format_args!("User {name}"),
            if old.is_some() { "updated" } else { "created" },
            changes,
            move |outcome| {
                let before = Snapshot::of(context, name)?;
                self.make(context, old.as_ref(), &settings)?;
                let rest = amendment
                    .make(context, name)
                    .and_then(|()| if lacks_home { self.make_home(context) } else { Ok(()) });
                rest.unwrap_or_else(|failure| outcome.mark_failed(failure));
                also_report(outcome, Snapshot::of(context, name)?.since(&before));
                Ok(())
            },
        )
    }
}

arguments! {
    /// The state `user.absent`.
    pub struct Absent { name: Word, purge: bool, force: bool }
}

impl State for Absent {
    fn check<'a>(&'a self, context: &'a Context) -> Result<Plan<'a>> {
        let name = &*self.name;
        if context.accounts().user(name)?.is_none() {
            return Plan::unchanged(format_args!("User {name} is absent"));
        }
        Plan::change(
            format_args!("User {name}"),
            "removed",
            map! { name => "removed" },
            move |outcome| {
                let had_group = context.accounts().group(name)?.is_some();
                let done = context
                    .program("userdel")
                    .flag("-r", self.purge)
                    .flag("-f", self.force)
                    .arg(name)
                    .run()?;
                match done.status {
                    0 => {}
                    LEFT_FILES => outcome.warnings.push(done.stderr.trim().into()),
                    status => fail!("userdel ended with status {status}: {}", done.stderr.trim()),
                }
                if had_group && context.accounts().group(name)?.is_none() {
                    outcome.changes.insert(format!("{name} group"), "removed");
                }
                Ok(())
            },
        )
    }
}
