//! Runs each `cases/NAME.toml` and compares the result with Salt's answers in `cases/NAME.json`.

use std::collections::BTreeMap;
use std::fs;
use std::path::Path;
use std::process::Command;

use serde::Deserialize;
use serde_json::{Map, Value, json};

use crate::support::{HOSTCTL, Reply, SHARED_CACHE, Site, files_in, repository};

#[derive(Default, Deserialize)]
#[serde(default)]
struct Case {
    /// Why hostctl departs from Salt here, if it does.
    differs: Option<String>,
    id: Option<String>,
    grains: Map<String, Value>,
    config: Map<String, Value>,
    files: BTreeMap<String, String>,
    links: BTreeMap<String, String>,
    modes: BTreeMap<String, String>,
    jobs: Vec<Job>,
}

#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
struct Job {
    args: String,
    pillar: Option<Value>,
    config: Map<String, Value>,
    /// JSON, in place of a recorded answer.
    want: Option<String>,
    fails: Option<Vec<String>>,
    warns: Vec<String>,
    line: Option<u32>,
    never: Vec<String>,
}

impl Case {
    fn read(path: &Path) -> Case {
        let case: Case = toml::from_str(&fs::read_to_string(path).unwrap()).unwrap();
        assert!(!case.jobs.is_empty(), "{} has no jobs", path.display());
        case
    }

    /// Each job, under its label in the answers, with what `program` replied.
    fn play(&self, program: &Path) -> Vec<(String, &Job, Reply)> {
        let site = Site::with(
            &self.files.iter().map(|(path, text)| (&**path, &**text)).collect::<Vec<_>>(),
        );
        self.links.iter().for_each(|(path, target)| site.link(path, target));
        fs::create_dir_all(site.path("scratch")).unwrap();
        self.modes
            .iter()
            .for_each(|(path, mode)| site.chmod(path, u32::from_str_radix(mode, 8).unwrap()));
        let id = self.id.as_deref().unwrap_or("web1");
        let write = |path, defaults: Value, layers: &[&Map<String, Value>]| {
            let all: Map<_, _> = [defaults.as_object().unwrap()]
                .iter()
                .chain(layers)
                .flat_map(|layer| (*layer).clone())
                .collect();
            site.write(path, site.expand(&Value::from(all).to_string()));
        };
        let config = json!({
            "id": id, "file_client": "local", "root_dir": "@ROOT@/root_dir",
            "file_roots": {"base": ["@ROOT@/states"]}, "pillar_roots": {"base": ["@ROOT@/pillar"]},
        });
        let mut replies = Vec::new();
        for (index, job) in self.jobs.iter().enumerate() {
            let Job { args, pillar, config: own, .. } = job;
            write("conf/minion", config.clone(), &[&self.config, own]);
            let id = own.get("id").or(self.config.get("id")).unwrap_or(&config["id"]);
            let grains = json!({
                "kernel": "Linux", "os": "Debian", "os_family": "Debian",
                "id": id, "scratch": "@ROOT@/scratch",
            });
            write("grains.json", grains, &[&self.grains]);
            let mut command = Command::new(program);
            command.env("HOME", site.path("")).env("XDG_CACHE_HOME", SHARED_CACHE);
            command.current_dir(site.path("")).args(args.split_whitespace()).args([
                "-c",
                "conf",
                "--grains",
                "grains.json",
                "--out",
                "json",
            ]);
            let mut reply = Reply::of(
                command
                    .args(pillar.iter().flat_map(|pillar| ["--pillar".into(), pillar.to_string()])),
            );
            for stream in [&mut reply.stdout, &mut reply.stderr] {
                *stream = site.expand_back(stream);
            }
            if !args.starts_with("render") {
                reply = summary(&site, reply, job.fails.is_some());
            }
            replies.push((format!("{}: {args}", index + 1), job, reply));
        }
        replies
    }
}

/// Of a run, what is compared is its success, each state's result, and the files afterwards. A run
/// that must fail keeps its output, with the files beside it.
fn summary(site: &Site, reply: Reply, must_fail: bool) -> Reply {
    let tree = site.expand_back(&Value::from(site.snapshot("scratch")).to_string());
    let results = serde_json::from_str::<Map<String, Value>>(&reply.stdout).ok();
    let Some(results) = results.filter(|_| !must_fail) else {
        return Reply { stdout: reply.stdout + &tree, ..reply };
    };
    let mut results: Vec<_> = results.into_iter().collect();
    results.sort_by_key(|(_, state)| state["__run_num__"].as_u64());
    let line = |(key, state): &(String, Value)| {
        format!(
            "{} {} {key}",
            state["result"],
            if state["changes"] == json!({}) { "same" } else { "changed" }
        )
    };
    let answer = json!({
        "exit_zero": reply.status == Some(0),
        "states": results.iter().map(line).collect::<Vec<_>>(),
        "tree": serde_json::from_str::<Value>(&tree).unwrap(),
    });
    Reply { status: Some(0), stdout: answer.to_string(), ..reply }
}

impl Job {
    fn fault(&self, reply: &Reply, recorded: Option<&Value>) -> Option<String> {
        let line = self.line.map(|line| format!(":{line}\n"));
        if let Some(missing) = self
            .fails
            .iter()
            .flatten()
            .chain(&self.warns)
            .chain(&line)
            .find(|text| !reply.stderr.contains(*text))
        {
            return Some(format!("stderr lacks {missing:?}"));
        }
        if let Some(shown) = self
            .never
            .iter()
            .find(|text| reply.stdout.contains(*text) || reply.stderr.contains(*text))
        {
            return Some(format!("{shown:?} is shown"));
        }
        if self.fails.is_some() {
            return (reply.status != Some(1)).then(|| "it must fail".into());
        }
        let want = self.want.as_ref().map(|want| serde_json::from_str::<Value>(want).unwrap());
        let Some(want) = want.as_ref().or(recorded) else {
            return Some("nothing is recorded".into());
        };
        let got =
            serde_json::from_str::<Value>(&reply.stdout).ok().filter(|_| reply.status == Some(0));
        (got.as_ref() != Some(want)).then(|| format!("want {want}"))
    }
}

#[test]
fn every_case_holds() {
    hold("tests/cases", &Map::new());
}

/// Runs the cases of a folder, each with `config` added to its own.
pub fn hold(folder: &str, config: &Map<String, Value>) {
    let mut faults = Vec::new();
    for path in files_in(folder, "toml") {
        let mut case = Case::read(&path);
        case.config.extend(config.clone());
        let answers = fs::read_to_string(path.with_extension("json"))
            .map_or(Value::Null, |text| serde_json::from_str(&text).unwrap());
        for (label, job, reply) in case.play(HOSTCTL.as_ref()) {
            faults.extend(
                job.fault(&reply, answers.get(&label))
                    .map(|fault| format!("{}, job {label}: {fault}\n{reply:?}", path.display())),
            );
        }
    }
    assert!(faults.is_empty(), "{}", faults.join("\n\n"));
}

#[test]
#[ignore = "needs Salt; records the answers of the cases whose names contain $CASE"]
fn record_salts_answers() {
    let wanted = std::env::var("CASE").expect("set CASE to part of a case's name");
    for path in ["tests/cases", "tests/python/cases"]
        .map(|folder| files_in(folder, "toml"))
        .concat()
        .iter()
        .filter(|path| path.file_stem().unwrap().to_str().unwrap().contains(&wanted))
    {
        let (case, mut answers) = (Case::read(path), Map::new());
        for (label, job, reply) in case.play(&repository().join("tests/oracle/as_salt.py")) {
            let agrees = job.fails.is_some() == (reply.status != Some(0));
            assert!(
                agrees || case.differs.is_some(),
                "Salt disagrees with {}, job {label}: {reply:?}",
                path.display()
            );
            if agrees && job.fails.is_none() && job.want.is_none() {
                answers.insert(label, reply.json());
            }
        }
        if !answers.is_empty() {
            fs::write(path.with_extension("json"), format!("{:#}\n", Value::from(answers)))
                .unwrap();
        }
    }
}
