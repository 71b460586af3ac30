//! Reads each file of a root, and judges all that it uses.

use std::collections::HashMap;

use hostctl_compiler::Compile;
use hostctl_compiler::renderer::Renderer;
use hostctl_lowstate::Call;
use hostctl_lowstate::slot::{Slot, slots_in};
use hostctl_modules::{Body, catalog, table};
use hostctl_roots::{Kind, Root};
use hostctl_sandbox::{Location, Problem};

use super::arguments::{self, Lack};
use super::diagnosis::{Diagnosis, Judgement, Verdict, WORKS, judge_python};
use super::mentions::{self, Found, Mention};
use super::names;
use super::outline::{self, COMPUTED, Declared};

const PROSE: [&str; 3] = [".md", ".rst", ".adoc"];
/// The folders of the state root whose Python the plugin loads.
const LOADED: [&str; 7] =
    ["_grains", "_modules", "_pillar", "_renderers", "_runners", "_states", "_utils"];
/// Only Salt loads Python from these.
const LEFT_TO_SALT: &str = "\
    _beacons _clouds _engines _executors _matchers _output _proxy _returners _roster _sdb \
    _serializers _thorium _tops";

pub fn examine<K: Kind>(compile: &Compile, root: &Root<K>, diagnosis: &mut Diagnosis) {
    let renderer = Renderer { compile, root, minion: compile.minion.clone() };
    let (view, mut judged) = (root.view(), HashMap::new());
    let mut seen = std::collections::HashSet::new();
    for environment in view.environments() {
        let paths = view.paths(environment, "").unwrap_or_else(|cause| {
            diagnosis.add("root", K::NAME, (Verdict::Fails, Some(cause.to_string())), None);
            vec![]
        });
        for path in paths.iter().filter(|path| !is_passed_over(path)) {
            let Ok(Some(file)) = view.read_once(environment, path) else { continue };
            // One directory may serve several environments.
            if !seen.insert(file.location.clone()) {
                continue;
            }
            let whole = renderer.report(Problem::default().at([Location::file(environment, path)]));
            let place = |line| whole.place().map(|(file, _)| (file.into(), line));
            let folder = path.split('/').next().filter(|_| path.ends_with(".py"));
            if let Some(folder) = folder
                && let Some(judgement) = judge_folder(&renderer, folder)
            {
                diagnosis.add("folder", folder, judgement, place(0));
            }
            let text = hostctl_system::files::to_text(&file.content);
            let text =
                if file.content.contains(&0) { "" } else { text.trim_start_matches('\u{feff}') };
            let mut file = File { renderer: &renderer, judged: &mut judged, found: vec![] };
            file.examine(path, text);
            for (kind, name, judgement, line) in file.found {
                diagnosis.add(kind, &name, judgement, place(line));
            }
        }
    }
}

fn is_passed_over(path: &str) -> bool {
    path.split('/').any(|name| name.starts_with('.')) || PROSE.iter().any(|end| path.ends_with(end))
}

fn judge_folder<K: Kind>(renderer: &Renderer<K>, folder: &str) -> Option<Judgement> {
    if LOADED.contains(&folder) {
        return Some(judge_python(renderer.compile.site));
    }
    let is_known = LEFT_TO_SALT.split(' ').any(|known| known == folder);
    is_known.then(|| (Verdict::Unsupported, Some("only Salt loads these".into())))
}

/// The examination of one file.
struct File<'a, K: Kind> {
    renderer: &'a Renderer<'a, K>,
    /// The judgements on the root's names so far. One that is not worth a line has none.
    judged: &'a mut HashMap<(Mention, String), Option<Judgement>>,
    /// Each thing's kind, name, judgement and line.
    found: Vec<(&'static str, String, Judgement, u32)>,
}

impl<K: Kind> File<'_, K> {
    fn examine(&mut self, path: &str, text: &str) {
        let is_sls = path.ends_with(".sls");
        for Found { kind, name, keywords, line } in mentions::find(text, is_sls) {
            // A module's calls need a grant only if a template calls it.
            let kind = if kind == Mention::TemplateCall && path.ends_with(".py") {
                Mention::Call
            } else {
                kind
            };
            self.name(kind, &name, line);
            keywords.iter().for_each(|keyword| self.keyword(&name, keyword, line));
        }
        if K::SECRET {
            outline::mine_functions(text)
                .into_iter()
                .for_each(|(name, line)| self.name(Mention::Call, &name, line));
        } else if is_sls && path.rsplit('/').next() != Some("top.sls") && mentions::is_yaml(text) {
            outline::states(text).iter().for_each(|state| self.state(state));
        }
    }

    fn name(&mut self, kind: Mention, name: &str, line: u32) {
        let renderer = self.renderer;
        let judge = || match kind {
            _ if name.contains(COMPUTED) => None,
            Mention::Call => Some(names::judge_function(renderer, name)),
            Mention::TemplateCall => Some(names::judge_template_call(renderer, name)),
            Mention::Filter => names::judge_grant(renderer, &format!("|{name}")),
            Mention::Renderer => Some(names::judge_renderer(renderer, name)),
            Mention::Runner => Some(names::judge_runner(renderer, name)),
            Mention::State => Some(names::judge_state(renderer, name)),
        };
        let judgement = self.judged.entry((kind, name.into())).or_insert_with(judge).clone();
        self.found.extend(judgement.map(|judgement| (kind.noun(), name.into(), judgement, line)));
    }

    /// Whether it is hostctl's own code that has a name which has been judged.
    fn is_native(&self, kinds: &[Mention], name: &str) -> bool {
        let judgements =
            kinds.iter().filter_map(|kind| self.judged.get(&(*kind, name.into()))?.as_ref());
        judgements.into_iter().any(|(verdict, help)| {
            *verdict == Verdict::Works || help.as_ref().is_some_and(|help| help.contains("--allow"))
        })
    }

    fn lack(
        &mut self,
        function: &str,
        argument: &str,
        (lack, help): (Lack, Option<String>),
        line: u32,
    ) {
        let judgement = match lack {
            Lack::HandedOver => judge_python(self.renderer.compile.site),
            Lack::Unsupported => (Verdict::Unsupported, help),
            Lack::Unknown => {
                (Verdict::Fails, help.or(Some("Salt's version does not take it either".into())))
            }
        };
        self.found.push(("argument", format!("{function}({argument})"), judgement, line));
    }

    /// Judges a keyword of a call of a native function.
    fn keyword(&mut self, name: &str, keyword: &str, line: u32) {
        let is_native = self.is_native(&[Mention::Call, Mention::TemplateCall], name);
        if let Some(function) =
            table::function(name).filter(|function| is_native && !function.signature.takes(keyword))
        {
            let is_in_salt =
                matches!(function.body, Body::Target(_)) && catalog::may_come_from_salt(name);
            // For these kinds the table has all of Salt's parameters, and marks those that it refuses.
            let is_salts = !matches!(function.body, Body::Mine(_) | Body::Secret(_))
                || !function.signature.is_supported(keyword);
            let lack = match (is_in_salt, is_salts) {
                (true, _) => Lack::HandedOver,
                (false, true) => Lack::Unsupported,
                (false, false) => Lack::Unknown,
            };
            self.lack(name, keyword, (lack, None), line);
        }
    }

    fn call(&mut self, Call { function, keywords, .. }: Call, line: u32) {
        self.name(Mention::Call, &function, line);
        keywords.keys().for_each(|keyword| self.keyword(&function, &keyword.to_string(), line));
    }

    fn state(&mut self, state: &Declared) {
        let Declared { function, line, arguments, lines } = state;
        let line_of = |argument: &str| {
            lines.get(argument).and_then(|line| line.as_int()).map_or(*line, |line| line as u32)
        };
        self.name(Mention::State, function, *line);
        if self.is_native(&[Mention::State], function) {
            for (argument, lack, help) in arguments::lacking(state) {
                self.lack(function, &argument, (lack, help), line_of(&argument));
            }
        }
        let named = arguments.text("name").unwrap_or_default();
        match &**function {
            "salt.function" => self.name(Mention::Call, named, line_of("name")),
            "salt.runner" => self.name(Mention::Runner, named, line_of("name")),
            _ => {}
        }
        // A call whose name only Jinja knows leaves the ID in its place.
        let calls = hostctl_executor::calls_of(&arguments::chunk_of(state));
        calls
            .into_iter()
            .filter(|call| call.function.contains('.'))
            .for_each(|call| self.call(call, *line));
        for (argument, value) in arguments {
            for slot in slots_in([value]).iter().filter_map(|text| Slot::parse(text)) {
                let line = line_of(&argument.to_string());
                self.found.push(("slot", slot.call.function.clone(), WORKS, line));
                self.call(slot.call, line);
            }
        }
    }
}
