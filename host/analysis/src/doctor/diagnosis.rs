//! What `doctor` has found, and how it judges a plugin.

use hostctl_compiler::Site;
use hostctl_sandbox::{Problem, ProblemKind};
use hostctl_store::Kind;
use indexmap::IndexMap;

/// Whether hostctl can run something that a site uses.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Verdict {
    Works,
    /// It is not native, and works through the Python plugin or an installed module.
    WorksInPlugin,
    /// It works after one step by the operator, such as a grant.
    NeedsGrant,
    Unsupported,
    /// Salt would refuse it too.
    Fails,
}

impl Verdict {
    pub fn works(self) -> bool {
        self <= Verdict::WorksInPlugin
    }
}

/// One thing that a site uses.
#[derive(Clone, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Usage {
    pub verdict: Verdict,
    /// The kind of thing, such as `setting` or `function`.
    pub kind: &'static str,
    pub name: String,
    pub help: Option<String>,
}

/// Each thing that a site uses, with its files and lines. Line 0 stands for a whole file.
#[derive(Default)]
pub struct Diagnosis(pub IndexMap<Usage, Vec<(String, u32)>>);

/// A verdict, with advice on what to do about it.
pub type Judgement = (Verdict, Option<String>);

pub const WORKS: Judgement = (Verdict::Works, None);

impl Diagnosis {
    /// Notes one use of a thing, at `place` if that is known.
    pub fn add(
        &mut self,
        kind: &'static str,
        name: &str,
        (verdict, help): Judgement,
        place: Option<(String, u32)>,
    ) {
        let places = self.0.entry(Usage { verdict, kind, name: name.into(), help }).or_default();
        places.extend(place.filter(|place| places.last() != Some(place)));
    }
}

/// Whether the Python plugin is there with Salt in it, with advice if it is not.
pub fn judge_python(site: &Site) -> Judgement {
    site.sandbox().offers_salt().map_or_else(judge_problem, |()| (Verdict::WorksInPlugin, None))
}

/// The judgement on something that fails with this problem.
pub fn judge_problem(Problem { kind, message, help, .. }: Problem) -> Judgement {
    match kind {
        ProblemKind::PluginNotBuilt | ProblemKind::Refused(_) => (Verdict::NeedsGrant, help),
        // Whether it loads depends on a machine, which a run has.
        ProblemKind::NoMachine(_) => (Verdict::WorksInPlugin, None),
        _ => (
            Verdict::Unsupported,
            Some(help.map_or(message.clone(), |help| format!("{message}; {help}"))),
        ),
    }
}

/// Whether the site can use the plugin of this name, with advice if it cannot.
pub fn judge_plugin(site: &Site, kind: Kind, name: &str) -> Judgement {
    let config = site.config();
    let decrypts = config.grants.get(name).is_some_and(|grants| grants.decrypt);
    match site.sandbox().offers(kind, name) {
        Ok(()) if decrypts && config.gpg_keydir.is_none() => {
            (Verdict::NeedsGrant, Some("name the keys' folder with `gpg_keydir`".into()))
        }
        Ok(()) => WORKS,
        Err(Problem { kind: ProblemKind::PluginNotBuilt, help, .. }) => (Verdict::NeedsGrant, help),
        Err(Problem { help, .. }) => (Verdict::Unsupported, help),
    }
}
