//! The `salt[...]` functions and filters that a guest cannot run itself. A filter's name starts
//! with `|`.

use std::fmt;
use std::sync::Arc;

use hostctl_capabilities::Capabilities;
use hostctl_config::{Config, Grant};
use hostctl_machine::{Arguments, COMMANDS, CallError, Function, PROBES};
use hostctl_minion::matcher::{MatchError, Matcher};
use hostctl_roots::{Presence, View};
use hostctl_sandbox::{Answer, Functions, Minion, Problem};
use hostctl_value::{Map, Value};

/// Answers a call by name, in place of this machine.
pub type Hook = Arc<dyn Fn(&str, Arguments) -> Result<Value, CallError> + Send + Sync>;

/// Where probes and commands run.
#[derive(Clone)]
pub enum Machine {
    Here,
    Elsewhere(Hook),
    /// The config's fixtures answer for it.
    Absent,
}

pub const NO_MACHINE: &str = "needs a machine, and there is none here";

type Ungranted = fn(&HostFunctions, &str, Arguments) -> Result<Answer, CallError>;

const UNGRANTED: &[(&str, Ungranted)] = &[
    ("log.critical", log),
    ("log.error", log),
    ("log.exception", log),
    ("log.warning", log),
    ("match.compound", match_id),
    ("match.glob", match_id),
    ("match.list", match_id),
    ("match.pcre", match_id),
    ("match.grain", match_data),
    ("match.grain_pcre", match_data),
    ("match.ipcidr", match_data),
    ("match.pillar", match_data),
    ("match.pillar_pcre", match_data),
    ("saltutil.runner", runner),
    ("|date_format", format_time),
    ("|strftime", format_time),
    ("|random_bytes", random_bytes),
    ("|has_function", has_function),
];

/// The execution modules that Salt 3008 ships for Linux. Which of their functions a minion has
/// depends on the software on it.
const SALT_MODULES: &str = "\
    acl aliases alternatives apache archive artifactory asymmetric at baredoc beacons chroot \
    cloud cmd config cp cron cryptdev data debconf defaults devinfo devmap dig disk dnsutil \
    environ ethtool event extfs file firewalld git gpg grains group hashutil highstate_doc hosts \
    http incron ini iosconfig ip ipset iptables jinja kernelpkg key keyboard kmod locale locate \
    log logrotate lowpkg lvm match mine minion mount mysql network nftables npm nxos out pam \
    partition pillar pip pkg pkg_resource postgres ps publish pyenv rabbitmq raid random \
    restartcheck ret salt_proxy salt_version saltcheck saltutil schedule scsi sdb seed selinux \
    service shadow slack slsutil sqlite3 ssh ssh_pki state status supervisord sys sysctl sysfs \
    syslog_ng system temp test timezone tls user virtualenv x509 xfs xml";

const MAX_RANDOM_BYTES: usize = 1 << 20;

/// Each function that the host offers to templates, with the grant that it needs.
pub fn host_functions() -> impl Iterator<Item = (&'static str, Option<Grant>)> {
    UNGRANTED
        .iter()
        .map(|(name, _)| (*name, None))
        .chain(granted().map(|(name, grant, _)| (name, Some(grant))))
}

pub fn is_in_salt(module: &str) -> bool {
    SALT_MODULES.split(' ').any(|shipped| shipped == module)
}

fn granted() -> impl Iterator<Item = (&'static str, Grant, Function)> {
    let probes = PROBES.iter().map(|(name, function)| (*name, Grant::Probes, *function));
    probes.chain(COMMANDS.iter().map(|(name, function)| (*name, Grant::Commands, *function)))
}

pub struct HostFunctions {
    pub config: Arc<Config>,
    pub view: View,
    pub minion: Minion,
    /// Whether the root is not the state root.
    pub is_secret: bool,
    /// Whether probes need no grant.
    pub may_probe: bool,
    pub machine: Machine,
    pub runners: Option<Hook>,
}

impl Functions for HostFunctions {
    fn call(
        &self,
        name: &str,
        positional: Vec<Value>,
        keywords: Map,
        foreign: Option<&Capabilities>,
    ) -> Result<Answer, Problem> {
        let shown = fmt::from_fn(|out| match name.strip_prefix('|') {
            Some(name) => write!(out, "the filter '{name}'"),
            None => write!(out, "the function '{name}'"),
        });
        let failed = |error: CallError| Problem::new(format!("{shown} failed: {error}"));
        if let Some(answer) =
            self.answer_from_root(name, positional.first().or(keywords.get("path")))?
        {
            return Ok(Answer::pure(answer));
        }
        if name == "saltutil.runner"
            && let Some(plugin) = foreign
        {
            plugin.check(Grant::Commands, name)?;
        }
        let limits = &self.config.limits;
        let arguments = Arguments {
            positional,
            keywords,
            time_limit: limits.command_time,
            size_limit: limits.output,
        };
        if let Some((_, function)) = UNGRANTED.iter().find(|(known, _)| *known == name) {
            return function(self, name, arguments).map_err(failed);
        }
        let Some((_, grant, function)) = granted().find(|(known, ..)| *known == name) else {
            return Err(self.unsupported(name));
        };
        if let Some(plugin) = foreign {
            plugin.check(grant, name)?;
        }
        if let Machine::Absent = self.machine {
            return self.fixture(name, &arguments).map(Answer::pure).ok_or_else(|| {
                let help = format!(
                    "give its answers in the config, as in `fixtures: {{'{}': {{'*': ANSWER}}}}`",
                    name.trim_start_matches('|')
                );
                Problem::new(format!("{shown} {NO_MACHINE}")).with_help(help)
            });
        }
        if foreign.is_none()
            && !(self.config.allowed.contains(&grant) || (self.may_probe && grant == Grant::Probes))
        {
            let (class, reason) = (
                grant.name(),
                if grant == Grant::Probes { "look at" } else { "run commands or read data on" },
            );
            return Err(Problem::new(format!("{shown} is refused: it would {reason} the machine"))
                .with_help(format!(
                    "if you trust this tree, pass `--allow {class}`, or put \
                    `allow: [{class}]` in the config"
                )));
        }
        let answer = match &self.machine {
            Machine::Elsewhere(hook) => hook(name, arguments),
            _ => function(arguments),
        };
        answer.map(Answer::volatile).map_err(failed)
    }

    fn call_if_pure(&self, name: &str, positional: Vec<Value>, keywords: Map) -> Option<Value> {
        let is_of_machine = !matches!(self.machine, Machine::Absent)
            && hostctl_machine::function(name).is_some()
            && self
                .answer_from_root(name, positional.first().or(keywords.get("path")))
                .ok()?
                .is_none();
        let answer = (!is_of_machine).then(|| self.call(name, positional, keywords, None))?;
        answer.ok().filter(|answer| !answer.volatile).map(|answer| answer.value)
    }
}

impl HostFunctions {
    /// The first answer whose key is the first argument, or a glob for it.
    fn fixture(&self, name: &str, arguments: &Arguments) -> Option<Value> {
        let first = arguments.positional.first().or(arguments.keywords.values().next());
        let first = first.map(Value::to_string).unwrap_or_default();
        let answers = self.config.fixtures.get(name.trim_start_matches('|'))?.as_map()?;
        let is_for = |key: String| key == first || hostctl_data::glob::matches(&key, &first);
        answers.iter().find(|(key, _)| is_for(key.to_string())).map(|(_, answer)| answer.clone())
    }

    /// Asking whether a file of the render's own root exists needs no grant.
    fn answer_from_root(&self, name: &str, path: Option<&Value>) -> Result<Option<bool>, Problem> {
        let wanted = match name {
            "file.file_exists" => Presence::File,
            "file.directory_exists" => Presence::Directory,
            _ => return Ok(None),
        };
        let presence = path
            .and_then(Value::as_str)
            .map(|path| self.view.presence(path))
            .transpose()
            .map_err(Problem::new)?;
        Ok(presence.flatten().map(|presence| presence == wanted))
    }

    fn unsupported(&self, name: &str) -> Problem {
        let help = hostctl_data::suggestion(name, host_functions().map(|(name, _)| name));
        let help = help.or_else(|| {
            let is_salts = is_in_salt(name.split('.').next().unwrap_or(name));
            let note = "a file outside the state root sees only the _modules of its own root";
            (self.is_secret && !is_salts).then(|| note.into())
        });
        Problem::new(format!("the function '{name}' is not supported")).with_help(help)
    }

    fn matches(&self, matcher: Matcher, name: &str, target: &Value) -> Result<Answer, CallError> {
        match matcher.matches(name.trim_start_matches("match."), target) {
            Ok(found) => Ok(Answer::pure(found)),
            Err(MatchError::Malformed(cause)) => Ok(Answer {
                warning: Some(format!("a target given to {name} matches no minion: {cause}")),
                ..Answer::pure(false)
            }),
            Err(refusal) => Err(CallError::other(refusal)),
        }
    }
}

fn log(_: &HostFunctions, name: &str, arguments: Arguments) -> Result<Answer, CallError> {
    let [message] = arguments.bind(["message"])?;
    Ok(Answer { warning: Some(format!("{name}: {message}")), ..Answer::pure(true) })
}

fn match_id(host: &HostFunctions, name: &str, arguments: Arguments) -> Result<Answer, CallError> {
    let [target, id] = arguments.bind(["tgt", "minion_id?"])?;
    let (mut matcher, other_id) = (Matcher::new(&host.minion), id.to_string());
    if id.is_truthy() {
        matcher.id = &other_id;
    }
    host.matches(matcher, name, &target)
}

fn match_data(host: &HostFunctions, name: &str, arguments: Arguments) -> Result<Answer, CallError> {
    let [target, delimiter] = arguments.bind(["tgt", "delimiter?"])?;
    let mut matcher = Matcher::new(&host.minion);
    matcher.delimiter = delimiter.as_str().unwrap_or(":");
    host.matches(matcher, name, &target)
}

fn runner(host: &HostFunctions, name: &str, arguments: Arguments) -> Result<Answer, CallError> {
    let runners = host.runners.as_ref().filter(|_| !host.is_secret);
    let runners =
        runners.ok_or_else(|| CallError::other("only an orchestration's states have it"))?;
    runners(name, arguments).map(Answer::volatile)
}

fn format_time(_: &HostFunctions, _: &str, arguments: Arguments) -> Result<Answer, CallError> {
    let [date, format] = arguments.bind(["date?", "format?"])?;
    hostctl_machine::format_time(&date, format.as_str().unwrap_or("%Y-%m-%d")).map(Answer::volatile)
}

fn random_bytes(_: &HostFunctions, _: &str, arguments: Arguments) -> Result<Answer, CallError> {
    let [count] = arguments.bind(["count"])?;
    let count = count
        .as_int()
        .and_then(|count| usize::try_from(count).ok())
        .filter(|count| *count <= MAX_RANDOM_BYTES);
    let mut bytes = vec![
        0;
        count.ok_or_else(|| CallError::other(format!(
            "it gives at most {MAX_RANDOM_BYTES} bytes"
        )))?
    ];
    getrandom::fill(&mut bytes).map_err(CallError::other)?;
    Ok(Answer::volatile(Value::Bytes(bytes)))
}

/// For `'name' in salt`. Where Salt might say yes, saying no would quietly change the result.
fn has_function(_: &HostFunctions, _: &str, arguments: Arguments) -> Result<Answer, CallError> {
    let [name] = arguments.bind(["name"])?;
    let name = name.to_string();
    let module = name.split('.').next().unwrap_or(&name);
    let is_ours =
        host_functions().any(|(known, _)| known == name || known.split('.').next() == Some(&name));
    if !is_ours && is_in_salt(module) {
        return Err(CallError::other(format!(
            "the template asks whether '{name}' exists; it may in Salt, but it is not supported"
        )));
    }
    Ok(Answer::pure(is_ours))
}
