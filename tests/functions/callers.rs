//! Makes each call of `calls.txt` in each of the ways in which a function can be called.

use serde_json::{Map, Value, json};

use crate::support::{Reply, Site, TOP_OF_A};

/// The keys of a result that differ from one run to the next.
const VOLATILE: [&str; 3] = ["duration", "pid", "start_time"];

pub const FILES: [(&str, &str); 23] = [
    ("data", "text\n"),
    ("pillar/top.sls", TOP_OF_A),
    ("pillar/a.sls", "db: {port: 5432}"),
    ("states/top.sls", TOP_OF_A),
    ("states/a.sls", "n: test.nop"),
    ("states/f/defaults.yaml", "size: 3"),
    ("states/f/m.jinja", "{% set m = {'os': grains.os} %}"),
    ("states/f/v.json", r#"{"v": 1}"#),
    ("states/f/script", "#!/bin/sh\necho $1"),
    ("secrets.yaml", "word: open sesame"),
    ("conf/minion.d/engine.conf", "container_engine: podman"),
    (
        "conf/minion.d/files.conf",
        "aliases.file: @ROOT@/work/aliases\nhosts.file: @ROOT@/work/hosts\n\
         cachedir: @ROOT@/work/cache\npostgres: {bins_dir: @ROOT@/bin, host: db.invalid}\n\
         file: {driver: yaml, files: [@ROOT@/secrets.yaml]}",
    ),
    // These stand in for the programs that would change the machine that runs the tests.
    ("bin/apt-get", "#!/bin/sh"),
    ("bin/dpkg", "#!/bin/sh\n[ \"$4\" = eq ]"),
    (
        "bin/dpkg-query",
        "#!/bin/sh\necho install installed dpkg amd64 1.21\necho install installed libc i386 2.36",
    ),
    ("bin/df", "#!/bin/sh\necho Filesystem\necho /dev/a 10 4 6 40% /"),
    ("bin/lsmod", "#!/bin/sh\necho Module Size Used\necho a 1 0"),
    ("bin/npm", "#!/bin/sh\necho '{\"dependencies\": {\"a\": {\"version\": \"1.0\"}}}'"),
    (
        "bin/pip",
        r#"#!/bin/sh
[ $1 = freeze ] && exec echo a==1.0
echo '[{"name": "a", "version": "1.0", "latest_version": "2.0", "latest_filetype": "wheel"}]'"#,
    ),
    ("bin/psql", "#!/bin/sh\necho the server is down >&2; exit 2"),
    ("bin/pgrep", "#!/bin/sh\nexit 1"),
    ("bin/podman", "#!/bin/sh\necho the engine is down >&2; exit 125"),
    ("bin/systemctl", "#!/bin/sh\necho enabled"),
];

/// More stand-ins, which print their own command line.
const ECHOING: &str = "a2disconf a2dismod a2dissite a2enconf a2enmod a2ensite apt-cache apt-mark blkid chattr \
    crontab gem gpasswd groupadd groupdel groupmod halt invoke-rc.d locale-gen localectl mkfs modprobe mount \
    newaliases ping poweroff rmmod service shutdown swapoff swapon sync timedatectl umount update-alternatives \
    update-locale update-rc.d useradd userdel usermod virtualenv";

/// The files that calls may change. They are made anew for each.
const WORK: [(&str, &str); 6] = [
    ("conf/minion.d/_schedule.conf", "schedule: {old: {function: test.ping}}"),
    ("work/aliases", "root: admin\n"),
    ("work/file", "port 22\n#key\n"),
    ("work/fstab", "tmpfs /m tmpfs ro 0 0\n"),
    ("work/hosts", "10.0.0.1 a\n"),
    ("work/ini", "[main]\nkey = value\n"),
];

/// One line of `calls.txt`.
pub struct Sample {
    pub function: String,
    arguments: Vec<Value>,
    keywords: Map<String, Value>,
    answer: String,
}

pub fn samples(site: &Site) -> Vec<Sample> {
    let parse = |line: &str| {
        let (call, answer) = line.split_once(" => ").unwrap();
        let (function, rest) = call.split_once(' ').unwrap();
        let mut parts =
            serde_json::Deserializer::from_str(rest).into_iter::<Value>().map(Result::unwrap);
        let arguments = parts.next().unwrap().as_array().unwrap().clone();
        let keywords =
            parts.next().map(|given| given.as_object().unwrap().clone()).unwrap_or_default();
        Sample { function: function.into(), arguments, keywords, answer: answer.into() }
    };
    site.expand(include_str!("calls.txt"))
        .lines()
        .filter(|line| !line.starts_with('#'))
        .map(parse)
        .collect()
}

/// A function's value, or all that was printed when it failed.
type Answer = Result<Value, String>;

fn without_volatile(mut value: Value) -> Value {
    if let Value::Object(map) = &mut value {
        map.retain(|key, _| !VOLATILE.contains(&&**key));
        map.values_mut().for_each(|inner| *inner = without_volatile(inner.take()));
    }
    value
}

fn run(site: &Site, command: &str, words: Vec<String>) -> Reply {
    _ = std::fs::remove_file(site.path("conf/grains"));
    _ = std::fs::remove_dir_all(site.path("work"));
    WORK.iter().for_each(|(path, text)| site.write(path, text));
    let path = format!("{}:{}", site.path("bin").display(), std::env::var("PATH").unwrap());
    let mut command =
        site.hostctl(&format!("{command} -c conf --grains grains.json --out json --allow secrets"));
    Reply::of(command.args(words).env("PATH", path))
}

fn answer_at(reply: Reply, pointer: &str) -> Answer {
    let printed = serde_json::from_str::<Value>(&reply.stdout).ok();
    let found = printed.and_then(|printed| printed.pointer(pointer).cloned());
    found.map(without_volatile).ok_or(reply.stdout + &reply.stderr)
}

impl Sample {
    /// From an SLS that puts the answer in the argument `answer` of its state.
    fn rendered(&self, site: &Site, sls: &str) -> Answer {
        let call = json!([self.function, self.arguments, self.keywords]);
        site.write("states/call.json", format!("{{% raw %}}{call}{{% endraw %}}"));
        site.write("states/t.sls", sls);
        answer_at(run(site, "render t --allow probes,commands", vec![]), "/s/test/0/answer")
    }

    pub fn by_template(&self, site: &Site) -> Answer {
        self.rendered(
            site,
            "#!jinja|json\n{% import_json 'call.json' as call %}\
{{ {'s': {'test.nop': [{'answer': salt[call[0]](*call[1], **call[2])}]} }|json }}",
        )
    }

    pub fn by_python(&self, site: &Site) -> Answer {
        self.rendered(
            site,
            "#!py\ndef run():
    name, arguments, keywords = __salt__['jinja.import_json']('call.json')
    return {'s': {'test.nop': [{'answer': __salt__[name](*arguments, **keywords)}]}}",
        )
    }

    pub fn by_call(&self, site: &Site) -> Answer {
        let named = self.keywords.iter().map(|(key, value)| format!("{key}={value}"));
        let words = self.arguments.iter().map(Value::to_string).chain(named).collect();
        let reply = run(site, &format!("call {}", self.function), words);
        match reply.stderr.starts_with("error") {
            true => Err(reply.stderr),
            false => answer_at(reply, "/local"),
        }
    }

    fn applied(&self, site: &Site, state: Value) -> Reply {
        site.write("states/t.sls", format!("#!json\n{}", json!({"s": state})));
        run(site, "apply t", vec![])
    }

    pub fn by_module_run(&self, site: &Site) -> Answer {
        let state = json!({"module.run": [{"name": self.function}, {"args": self.arguments}, {"kwargs": self.keywords}]});
        answer_at(
            self.applied(site, state),
            &format!("/module_|-s_|-{}_|-run/changes/ret", self.function),
        )
    }

    /// Whether `onlyif` lets a state run.
    pub fn by_condition(&self, site: &Site) -> Result<bool, String> {
        let mut condition = self.keywords.clone();
        condition
            .extend([("fun".into(), json!(self.function)), ("args".into(), json!(self.arguments))]);
        let reply =
            self.applied(site, json!({"test.succeed_with_changes": [{"onlyif": [condition]}]}));
        if reply.letters() == "f" { Err(reply.stdout) } else { Ok(reply.letters() == "c") }
    }

    /// Whether the native function fails for this call.
    pub fn fails(&self) -> bool {
        self.answer.starts_with('!')
    }

    /// What is wrong with an answer, if anything. `usual` stands for one that depends on the machine.
    pub fn fault_of(&self, caller: &str, answer: &Answer, usual: &Answer) -> Option<String> {
        let holds = match (answer, self.answer.strip_prefix('!')) {
            (Err(printed), Some(words)) => printed.contains(words),
            (Ok(_), None) if self.answer == "?" => answer == usual,
            (Ok(value), None) if let Some(part) = self.answer.strip_prefix('~') => {
                value.to_string().contains(part)
            }
            (Ok(value), None) => *value == serde_json::from_str::<Value>(&self.answer).unwrap(),
            _ => false,
        };
        (!holds).then(|| {
            format!("{} from {caller}: want {}, got {answer:?}", self.function, self.answer)
        })
    }
}

/// Makes a site with [`FILES`] ready for the samples.
pub fn prepared(site: Site) -> Site {
    FILES
        .iter()
        .filter(|(path, _)| path.starts_with("bin/"))
        .for_each(|(path, _)| site.chmod(path, 0o755));
    site.write("bin/echoing", "#!/bin/sh\necho ${0##*/} \"$@\"");
    site.chmod("bin/echoing", 0o755);
    ECHOING.split_whitespace().for_each(|name| site.link(&format!("bin/{name}"), "echoing"));
    site.chmod("data", 0o640);
    site.link("link", "data");
    site
}
