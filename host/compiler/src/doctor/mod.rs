//! Says how much of an existing Salt site hostctl can run. It reads every file as text, so it also
//! sees the branches that no minion at hand takes.

mod mentions;
mod settings;
mod trees;

use hostctl_config::Survey;
use hostctl_sandbox::Problem;
use hostctl_store::Kind;
use indexmap::IndexMap;

use crate::Site;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Verdict {
    Works,
    /// It works after one step by the operator, such as a grant.
    NeedsGrant,
    Unsupported,
    /// Salt would refuse it too.
    Fails,
}

/// One thing that a site uses.
#[derive(Clone, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Usage {
    pub verdict: Verdict,
    /// Such as `setting` or `function`.
    pub kind: &'static str,
    pub name: String,
    pub help: Option<String>,
}

/// Each with its files and lines. Line 0 stands for a whole file.
#[derive(Default)]
pub struct Diagnosis(pub IndexMap<Usage, Vec<(String, u32)>>);

type Judgement = (Verdict, Option<String>);

const WORKS: Judgement = (Verdict::Works, None);

impl Diagnosis {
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

impl Site {
    /// `survey` must be of this site's config.
    pub fn diagnose(&self, survey: &Survey) -> Diagnosis {
        let mut diagnosis = Diagnosis::default();
        settings::examine(self, survey, &mut diagnosis);
        let compile = self.compile_for("", Default::default(), Default::default());
        trees::examine(&compile, &self.roots.states, &mut diagnosis);
        for root in self.roots.git_pillars.iter().flatten().chain([&self.roots.pillar]) {
            trees::examine(&compile, root, &mut diagnosis);
        }
        diagnosis
    }

    fn judge_plugin(&self, kind: Kind, name: &str) -> Judgement {
        match self.lasting.sandbox.offers(kind, name) {
            Ok(()) if name == "gpg" && self.config.gpg_keydir.is_none() => {
                (Verdict::NeedsGrant, Some("name the keys' folder with `gpg_keydir`".into()))
            }
            Ok(()) => WORKS,
            Err(Problem { help, .. }) if name == hostctl_sandbox::PYTHON => {
                (Verdict::NeedsGrant, help)
            }
            Err(Problem { help, .. }) => (Verdict::Unsupported, help),
        }
    }
}
