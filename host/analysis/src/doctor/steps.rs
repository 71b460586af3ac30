//! What the operator is to do about a diagnosis, in order.

use std::collections::BTreeSet;

use hostctl_compiler::{Site, grant_for};
use hostctl_modules::table;

use super::diagnosis::{Diagnosis, Usage, Verdict, judge_python};
use crate::salt_names;

/// One thing to do.
pub struct Step {
    pub text: String,
    /// What it is for.
    pub usages: Vec<Usage>,
}

fn is_for_python(usage: &Usage) -> bool {
    usage.help.as_ref().is_some_and(|help| help.contains("plugin build --python"))
}

fn grant_of(usage: &Usage) -> Option<&'static str> {
    let name = if usage.kind == "filter" { format!("|{}", usage.name) } else { usage.name.clone() };
    grant_for(table::function(&name)?.class)
        .map(|grant| grant.name())
        .filter(|_| !is_for_python(usage))
}

fn build_python(site: &Site, usages: &[Usage]) -> String {
    let packages: BTreeSet<_> = usages
        .iter()
        .filter_map(|usage| salt_names::package_for(usage.kind, &usage.name))
        .collect();
    let with: String = packages.iter().map(|package| format!(" --with {package}")).collect();
    let is_built = judge_python(site).0.works();
    let (start, end) =
        if is_built { ("again", ", and with all that it has now") } else { ("", "") };
    format!(
        "Build the Python plugin{}{start} with `hostctl plugin build --python{with}`{end}. \
         Then run doctor again, which can only then look into it.",
        if is_built { " " } else { "" }
    )
}

/// The steps that would make the site run. Each of the later ones is easier to judge after the earlier.
pub fn steps(site: &Site, diagnosis: &Diagnosis) -> Vec<Step> {
    let (mut left, mut steps): (Vec<Usage>, _) =
        (diagnosis.0.keys().filter(|usage| !usage.verdict.works()).cloned().collect(), Vec::new());
    let mut take = |is_its: &dyn Fn(&Usage) -> bool, text: &dyn Fn(&[Usage]) -> String| {
        let usages: Vec<_> = left.extract_if(.., |usage| is_its(usage)).collect();
        steps.extend((!usages.is_empty()).then(|| Step { text: text(&usages), usages }));
    };
    let is_step = |usage: &Usage| usage.verdict == Verdict::NeedsGrant;
    let names =
        |usages: &[Usage]| Vec::from_iter(usages.iter().map(|usage| &*usage.name)).join(", ");
    take(&|usage| is_step(usage) && is_for_python(usage), &|usages| build_python(site, usages));
    take(&|usage| is_step(usage) && grant_of(usage).is_some(), &|usages| {
        let had = site.config().allowed.iter().map(|grant| grant.name());
        let all =
            Vec::from_iter(BTreeSet::from_iter(usages.iter().filter_map(grant_of).chain(had)));
        format!("If you trust these trees, put `allow: [{}]` in the config.", all.join(", "))
    });
    take(&|usage| is_step(usage) && usage.kind == "compile:", &|_| {
        "To check what needs a machine, give `fixtures` as the help above shows.".into()
    });
    take(&is_step, &|usages| format!("Follow the help above for {}.", names(usages)));
    take(&|usage| usage.verdict == Verdict::Unsupported, &|_| {
        "Replace what is listed as unsupported, or keep Salt for the minions that use it.".into()
    });
    take(&|_| true, &|_| {
        "Mend what is listed as failing. Salt would fail on it too, with these grains and this pillar.".into()
    });
    let text =
        "Preview one minion with `hostctl apply --test`, and compare that with Salt's `test=True`."
            .into();
    steps.push(Step { text, usages: vec![] });
    steps
}
