//! Hosts that the system's OpenSSH client reaches.

use std::borrow::Cow;
use std::path::PathBuf;
use std::process::Command;

use serde::Deserialize;

use crate::pipe::Pipe;
use crate::{Helpers, Result, Timeouts, unreachable};

/// The start of the line with which the script asks for a helper. Its architecture follows.
const NEEDS: &str = "hostctl-needs ";

/// The variable that holds the password, as the next does a key's passphrase. ssh runs hostctl to
/// ask for them, since it reads no password from a pipe.
const PASSWORD: &str = "HOSTCTL_SSH_PASSWORD";
const PASSPHRASE: &str = "HOSTCTL_SSH_PASSPHRASE";

/// The keys of salt-ssh's roster that say how to log in.
#[derive(Clone, Default, Deserialize)]
#[serde(default)]
pub struct Ssh {
    pub host: String,
    user: Option<String>,
    port: Option<String>,
    #[serde(rename = "priv")]
    key: Option<String>,
    passwd: Option<String>,
    priv_passwd: Option<String>,
    identities_only: bool,
    ssh_options: Vec<String>,
    timeout: Option<String>,
    keepalive: Option<bool>,
    keepalive_interval: Option<String>,
    keepalive_count_max: Option<String>,
    sudo: bool,
    sudo_user: Option<String>,
    /// The folder for the helper, in place of the usual one.
    helper_dir: Option<String>,
}

/// The answer to ssh's prompt, or `None` unless hostctl was run as its `SSH_ASKPASS`.
pub fn answer_for_ssh() -> Option<String> {
    let password = std::env::var(PASSWORD).ok()?;
    let prompt = std::env::args().nth(1).unwrap_or_default();
    Some(match prompt {
        _ if prompt.contains("(yes/no") => "no".into(),
        _ if prompt.starts_with("Enter passphrase") => {
            std::env::var(PASSPHRASE).unwrap_or_default()
        }
        _ => password,
    })
}

fn quoted(word: &str) -> Result<Cow<'_, str>> {
    shlex::try_quote(word).map_err(unreachable)
}

/// Runs the cached helper, after taking it from standard input if it must. The folder is the first
/// argument, and the rest are pairs of an architecture and a helper's name. Old helpers are told by
/// the shape of their names, since the folder may hold the user's own files too.
const SCRIPT: &str = r#"d=$1; shift; a=$(uname -m); h=none
while [ $# -gt 0 ]; do if [ "$1" = "$a" ]; then h=$2; fi; shift 2; done
if [ -z "$d" ]; then d=$HOME/.cache/hostctl/helper; [ "$(id -u)" -ne 0 ] || d=/var/cache/hostctl/helper; fi
[ -d "$d" ] || (umask 077; mkdir -p "$d") || exit
case $(ls -ld "$d") in drwx------*) [ -O "$d" ];; *) false;; esac || { echo "$d is not private" >&2; exit 1; }
echo; [ -x "$d/$h" ] || { echo "hostctl-needs $a"; read n && head -c "$n" >"$d/.$$" &&
[ $(wc -c <"$d/.$$") -eq "$n" ] && chmod 700 "$d/.$$" && mv "$d/.$$" "$d/$h" || { rm -f "$d/.$$"; exit 1; }
find "$d" -maxdepth 1 -type f -name "$(echo "$h" | sed 's/./[0-9a-f]/g')" -mtime +30 -exec rm -f {} + ; }
exec "$d/$h""#;

impl Ssh {
    /// A host given as `[USER@]HOST`, or as anything else that ssh takes as a destination.
    pub fn to(host: &str) -> Ssh {
        Ssh { host: host.into(), ..Ssh::default() }
    }

    /// The command that runs a program on the host, with sudo if the roster says so.
    pub(crate) fn command(&self, words: &[&str]) -> Result<Command> {
        let mut command = Command::new("ssh");
        let has_password = self.passwd.is_some() || self.priv_passwd.is_some();
        if has_password {
            let own: PathBuf = std::env::current_exe().map_err(unreachable)?;
            command.env("SSH_ASKPASS", own).env("SSH_ASKPASS_REQUIRE", "force");
            command.env(PASSWORD, self.passwd.as_deref().unwrap_or_default());
            command.env(PASSPHRASE, self.priv_passwd.as_deref().unwrap_or_default());
        }
        let keeps_alive = |given: &Option<String>, usual: &str| {
            (self.keepalive != Some(false)).then(|| given.clone().unwrap_or(usual.into()))
        };
        let options = [
            ("BatchMode", Some(if has_password { "no" } else { "yes" }.into())),
            ("NumberOfPasswordPrompts", Some("1".into())),
            // The user's own ssh config may have one for interactive logins.
            ("RemoteCommand", Some("none".into())),
            ("ConnectTimeout", self.timeout.clone()),
            ("IdentitiesOnly", self.identities_only.then(|| "yes".into())),
            ("ServerAliveInterval", keeps_alive(&self.keepalive_interval, "60")),
            ("ServerAliveCountMax", keeps_alive(&self.keepalive_count_max, "3")),
        ];
        let options =
            options.into_iter().filter_map(|(key, value)| Some(format!("{key}={}", value?)));
        // Of two values for an option, ssh takes the first.
        for option in self.ssh_options.iter().cloned().chain(options) {
            command.args(["-o", &option]);
        }
        let key = self.key.clone().filter(|key| key != "agent-forwarding");
        for (flag, value) in [("-l", &self.user), ("-p", &self.port), ("-i", &key)] {
            command.args(value.iter().flat_map(|value| [flag, value]));
        }
        let sudo = match &self.sudo_user {
            Some(user) => vec!["sudo", "-n", "-H", "-u", user, "--"],
            None if self.sudo => vec!["sudo", "-n", "-H", "--"],
            None => vec![],
        };
        let words = sudo.iter().chain(words).map(|word| quoted(word));
        command.args(["-T", "--", &self.host, &words.collect::<Result<Vec<_>>>()?.join(" ")]);
        Ok(command)
    }

    pub(crate) fn start(&self, helpers: &Helpers, timeouts: Timeouts) -> Result<Pipe> {
        // On one line, for the sake of login shells such as csh.
        let script = SCRIPT.replace("&&\n", "&& ").replace('\n', "; ");
        let mut words = vec!["sh", "-c", &script, "sh", self.helper_dir.as_deref().unwrap_or("")];
        words.extend(
            helpers.all().flat_map(|(architecture, helper)| [&**architecture, &helper.name]),
        );
        let mut has_sent = false;
        Pipe::open(self.command(&words)?, timeouts.bounds())?.await_greeting(
            timeouts,
            |line, text| {
                if let Some(architecture) = text.strip_prefix(NEEDS).filter(|_| !has_sent) {
                    let program = &helpers.get(architecture)?.program();
                    line.send([format!("{}\n", program.len()).as_bytes(), program].concat());
                    has_sent = true;
                }
                Ok(())
            },
        )
    }
}
