//! Says how much of an existing Salt site hostctl can run. It reads every file as text, so it also
//! sees the branches that no minion at hand takes.

mod arguments;
mod diagnosis;
mod mentions;
mod names;
mod outline;
mod settings;
mod steps;
mod trees;

pub use diagnosis::{Diagnosis, Usage, Verdict};
use hostctl_compiler::renderer::Renderer;
use hostctl_compiler::{Machine, Site};
use hostctl_config::Survey;
pub use steps::{Step, steps};

/// Examines a site's config and trees. `survey` must be of this site's config.
pub fn diagnose(site: &Site, survey: &Survey) -> Diagnosis {
    let (mut diagnosis, roots) = (Diagnosis::default(), site.roots());
    // Salt's modules look at these as they load.
    let grains = hostctl_value::map! {
        "kernel" => "Linux", "os" => "Debian", "os_family" => "Debian", "osrelease" => "12", "osmajorrelease" => 12,
    };
    let mut compile = site.compile_for("", grains.into(), Default::default());
    compile.machine = Machine::Absent;
    let renderer =
        Renderer { compile: &compile, root: &roots.states, minion: compile.minion.clone() };
    settings::examine(&renderer, survey, &mut diagnosis);
    trees::examine(&compile, &roots.states, &mut diagnosis);
    for root in roots.git_pillars.iter().flatten().chain([&roots.pillar]) {
        trees::examine(&compile, root, &mut diagnosis);
    }
    diagnosis
}
