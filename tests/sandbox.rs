//! The sandbox's own promises, tested with a guest that misbehaves on request (`guests/probe`).

use std::collections::HashSet;
use std::thread;

use hostctl_capabilities::Capabilities;
use hostctl_config::Limits;
use hostctl_lowstate::Call;
use hostctl_lowstate::operation::{Operation, OperationError};
use hostctl_roots::{Kind, Layer, Layout, Root, Roots};
use hostctl_sandbox::{
    Answer, Callable, Extent, Functions, Grains, Location, Memos, Minion, Outcome, Problem, Read,
    Render, RenderOptions, RunRequest, Sandbox, Standing, Table,
};
use hostctl_value::{Map, Value, map};

use crate::support::Site;

const THREADS: usize = 8;

struct Clock;

impl Functions for Clock {
    fn is_for_salt(&self, _: &hostctl_lowstate::Call) -> bool {
        false
    }

    fn runs_in_guest(&self, _: &str) -> bool {
        false
    }

    fn standing(&self, _: Callable, _: &str) -> Standing {
        Standing::Native
    }

    fn advice(&self, _: Callable, _: &str) -> Option<String> {
        None
    }

    fn runner_call(&self, _: &Call) -> Option<Call> {
        None
    }

    fn perform(
        &self,
        _: Operation,
        _: Option<&Capabilities>,
    ) -> Result<Result<Value, OperationError>, Problem> {
        Err(Problem::new("a clock has no machine"))
    }

    fn ask_run(&self, _: RunRequest) -> Result<Value, Problem> {
        Err(Problem::new("a clock has no run"))
    }

    fn exists(&self, _: &str) -> Result<bool, Problem> {
        Ok(true)
    }

    fn call(&self, _: Call, _: Option<&Capabilities>) -> Result<Answer, Problem> {
        Ok(Answer { value: "now".into(), is_volatile: true, ..Answer::default() })
    }

    fn call_if_pure(&self, _: Call) -> Option<Value> {
        None
    }
}

struct Bench {
    site: Site,
    roots: Roots,
    sandbox: Sandbox,
    stack: usize,
}

impl Bench {
    fn new(files: &[(&str, &str)], limits: Map) -> Bench {
        let (site, limits) = (Site::with(files), Limits::from_settings(&limits).unwrap());
        let [states, pillar] = ["states", "pillar"]
            .map(|name| vec![("base".into(), vec![Layer::Directory(site.path(name))])]);
        let roots =
            Roots::open(&Layout { states, pillar, max_file_size: 1 << 20, ..Layout::default() })
                .unwrap();
        let sandbox = Sandbox::new(limits, THREADS).unwrap();
        if files.iter().any(|(_, text)| text.starts_with("#!probe")) {
            let wasm = include_bytes!("guests/probe.wasm");
            sandbox.add("probe", hostctl_store::Kind::Renderer, wasm, None).unwrap();
        }
        Bench { site, roots, sandbox, stack: Sandbox::stack_size(&limits) }
    }

    fn render<K: Kind>(&self, root: &Root<K>, path: &str) -> Result<Outcome, Problem> {
        let minion = Minion {
            grains: Grains::from(map! { "os" => "Debian", "unread" => 1 }).into(),
            ..Minion::default()
        };
        let render = Render::new(&self.sandbox, root, minion, Box::new(Clock), Default::default());
        render.file(&Location::file("base", path), "jinja|yaml", &Map::new(), Extent::Data)
    }

    fn data<K: Kind>(&self, root: &Root<K>, path: &str) -> Value {
        self.render(root, path).unwrap().output.into()
    }

    fn on_threads(&self, count: usize, work: impl Fn(usize) + Sync) {
        let work = &work;
        thread::scope(|scope| {
            for index in 0..count {
                thread::Builder::new()
                    .stack_size(self.stack)
                    .spawn_scoped(scope, move || work(index))
                    .unwrap();
            }
        });
    }
}

#[test]
fn a_guests_global_is_fresh_in_each_render_and_each_stage() {
    let bench = Bench::new(
        &[("states/a.sls", "#!probe count"), ("pillar/a.sls", "#!probe count|probe count")],
        Map::new(),
    );
    bench.on_threads(THREADS, |_| {
        for _ in 0..20 {
            assert_eq!(bench.data(&bench.roots.states, "a.sls"), map! { "renders" => 1 }.into());
            assert_eq!(bench.data(&bench.roots.pillar, "a.sls"), map! { "renders" => 1 }.into());
        }
    });
}

#[test]
fn a_third_partys_plugin_cannot_learn_which_texts_have_been_parsed() {
    let text = format!("#!probe parse 5\nkey: {}\n", "x".repeat(5000));
    let (bench, memos) = (Bench::new(&[("states/a.sls", &text)], Map::new()), Memos::new(1 << 20));
    bench.on_threads(1, |_| {
        let options = RenderOptions { parsed: Some(&memos), ..RenderOptions::default() };
        let (root, minion) = (&bench.roots.states, Minion::default());
        let render = Render::new(&bench.sandbox, root, minion, Box::new(Clock), options);
        let outcome = render.file(&Location::file("base", "a.sls"), "", &Map::new(), Extent::Data);
        assert_eq!(Value::from(outcome.unwrap().output), map! { "answers" => 0 }.into());
    });
}

#[test]
fn same_named_files_of_both_roots_never_mix_across_threads() {
    let top = "{% extends 'lib.sls' %}{% block body %}{{ super() }}\ntop: ROOT\n{% import_yaml \
        'data.yaml' as d %}data: {{ d }}{% endblock %}";
    let files = [
        ("top.sls", top),
        ("lib.sls", "{% block body %}lib: ROOT{% endblock %}"),
        ("data.yaml", "ROOT"),
    ];
    let files = ["states", "pillar"].map(|root| {
        files.map(|(name, text)| (format!("{root}/{name}"), text.replace("ROOT", root)))
    });
    let bench = Bench::new(
        &files.iter().flatten().map(|(path, text)| (&**path, &**text)).collect::<Vec<_>>(),
        Map::new(),
    );
    bench.on_threads(THREADS, |index| {
        let mut random = fastrand::Rng::with_seed(index as u64);
        for _ in 0..300 {
            let (root, data) = match random.bool() {
                true => ("states", bench.data(&bench.roots.states, "top.sls")),
                false => ("pillar", bench.data(&bench.roots.pillar, "top.sls")),
            };
            assert_eq!(data, map! { "lib" => root, "top" => root, "data" => root }.into());
        }
    });
}

#[test]
fn a_guest_that_misbehaves_fails_only_its_own_render() {
    let misdeeds = [
        ("spin", "limits.time_seconds"),
        ("hoard", "limits.memory_mb"),
        ("write 2000000", "limits.output_mb"),
        ("nest 300", "limits.depth"),
        ("render", "limits.nesting"),
        ("chatter", "limits.host_calls"),
        ("recurse", "ran out of stack"),
        ("trap", "crashed"),
        ("panic", "cannot process this input"),
        ("read ../pillar/a.sls", "outside the state root"),
        ("read /etc/passwd", "outside the state root"),
    ];
    let limits =
        map! { "time_seconds" => 0.5, "memory_mb" => 64, "output_mb" => 1, "host_calls" => 1000 };
    let bench = Bench::new(&[("states/good.sls", "#!probe count"), ("pillar/a.sls", "")], limits);
    bench.on_threads(1, |_| {
        for (index, (misdeed, cause)) in misdeeds.into_iter().enumerate() {
            let path = format!("bad{index}.sls");
            bench.site.write(&format!("states/{path}"), format!("#!probe {misdeed}\nhunter-7731"));
            let problem = bench
                .render(&bench.roots.states, &path)
                .err()
                .unwrap_or_else(|| panic!("{misdeed} succeeded"));
            assert!(
                problem.message.contains(cause) && !problem.message.contains("hunter"),
                "{misdeed}: {problem}"
            );
            assert_eq!(problem.trace.last().unwrap().path, path);
            assert_eq!(bench.data(&bench.roots.states, "good.sls"), map! { "renders" => 1 }.into());
        }
    });
}

#[test]
fn a_template_reads_only_the_pillar_that_it_touches() {
    let template = "{% set app = salt['pillar.get']('app', {'port': 1, 'users': {}}, merge=true) %}\
        {% do salt['defaults.merge'](app, pillar.more) %}\
        {% set app = salt['grains.filter_by']({'default': {}}, merge=app) %}\
        a: [{{ app.port }}, {{ app.users.u7.key }}, {{ 'node' in app }}, {{ app.users | length }}]";
    let bench = Bench::new(&[("states/a.sls", template)], Map::new());
    let users: Map =
        (0..100).map(|id| (format!("u{id}"), map! { "id" => id, "key" => id })).collect();
    let app = map! { "port" => 80, "node" => "web1", "users" => users };
    let pillar = map! { "app" => app, "more" => map! { "unread" => 1 } };
    bench.on_threads(1, |_| {
        let minion = Minion { pillar: pillar.clone().into(), ..Minion::default() };
        let render = Render::new(
            &bench.sandbox,
            &bench.roots.states,
            minion,
            Box::new(Clock),
            Default::default(),
        );
        let file = Location::file("base", "a.sls");
        let outcome = render.file(&file, "jinja|yaml", &Map::new(), Extent::Data).unwrap();
        assert_eq!(Value::from(outcome.output).to_string(), "{'a': [80, 7, True, 100]}");
        let shown = outcome.reads.reads.iter().filter_map(|read| {
            let kind = if let Read::Outline { .. } = **read { "keys" } else { "value" };
            Some(format!("{kind} {}", read.pillar_path()?.join(":")))
        });
        assert_eq!(
            shown.collect::<Vec<_>>(),
            [
                "keys app",
                "keys more",
                "value app:port",
                "keys app:users:u7",
                "value app:users:u7:key"
            ]
        );
    });
}

#[test]
fn the_read_set_holds_what_was_asked_for_even_if_missing() {
    let template = "{% include 'gone' ignore missing %}a: {{ grains.os }}{{ pillar.get('absent', \
        '') }}{{ salt['cp.list_master'](prefix='x') }}";
    let bench = Bench::new(
        &[("states/a.sls", template), ("states/clock.sls", "a: {{ none | strftime }}")],
        Map::new(),
    );
    bench.on_threads(1, |_| {
        let read_set = bench.render(&bench.roots.states, "a.sls").unwrap().reads;
        let mut reads: HashSet<_> = read_set.reads.iter().map(|read| Read::clone(read)).collect();
        reads.retain(
            |read| !matches!(read, Read::Lookup { table: Table::Opts, path } if !path.is_empty()),
        );
        let expected = [
            Read::File { environment: "base".into(), path: "a.sls".into() },
            Read::File { environment: "base".into(), path: "gone".into() },
            Read::Listing { environment: "base".into(), prefix: "_modules/".into() },
            Read::Listing { environment: "base".into(), prefix: "x".into() },
            Read::Lookup { table: Table::Grains, path: vec!["os".into()] },
            Read::Outline { path: vec!["absent".into()] },
        ];
        assert_eq!((reads, read_set.volatile), (expected.into(), false));
        assert!(bench.render(&bench.roots.states, "clock.sls").unwrap().reads.volatile);
    });
}
