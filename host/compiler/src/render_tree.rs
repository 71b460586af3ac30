//! The site, as a function sees it when a render has called it.

use hostctl_config::Config;
use hostctl_lowstate::{Failure, Request, Tree, failure};
use hostctl_minion::Minion;
use hostctl_minion::matcher::follow;
use hostctl_roots::View;
use hostctl_sandbox::Location;
use hostctl_value::{Value, map};

use crate::grain_changes::GrainChanges;

pub struct RenderTree<'a> {
    pub config: &'a Config,
    /// Whether the function runs on the machine whose config that is.
    pub is_here: bool,
    /// The state root, if that is the render's.
    pub view: Option<&'a View>,
    pub minion: &'a Minion,
    pub grain_changes: &'a GrainChanges,
}

/// The answer to a [`Request::Setting`]. The config's credentials are only for its own machine.
pub fn setting(config: &Config, is_here: bool, minion: &Minion, name: &str) -> Value {
    if name == hostctl_modules::PILLAR_SCHEDULE {
        return minion.pillar.get("schedule").cloned().unwrap_or_default();
    }
    let withheld = is_here.then(|| config.all_settings().remove(name)).flatten();
    let of_master = || minion.pillar.get("master")?.get(name);
    let found = minion.opts.get(name).or(withheld.as_ref()).or_else(|| minion.grains.get(name));
    found.or_else(|| minion.pillar.get(name)).or_else(of_master).cloned().unwrap_or_default()
}

impl RenderTree<'_> {
    fn locate(&self, url: &str) -> Result<(&View, Location), Failure> {
        let view =
            self.view.ok_or_else(|| failure!("only a render of states can fetch from the tree"))?;
        let (path, named) = hostctl_data::path::salt_url(url)
            .ok_or_else(|| failure!("that is not a salt:// URL"))?;
        let environment = named.or(self.minion.opts.text("saltenv")).unwrap_or("base");
        Ok((view, Location::file(environment, path)))
    }

    fn file(&self, url: &str) -> Result<Value, Failure> {
        let (view, Location { environment, path, .. }) = self.locate(url)?;
        let file = view.read_once(&environment, &path).map_err(Failure::new)?;
        let whole = |content: &[u8]| map! { "content" => Value::Bytes(content.into()), "size" => content.len() };
        Ok(file.map(|file| whole(&file.content)).into())
    }
}

impl Tree for RenderTree<'_> {
    fn stack_size(&self) -> usize {
        0
    }

    fn answer(&self, _: Option<usize>, request: Request) -> Result<Value, Failure> {
        match request {
            Request::Grain { path } => {
                let grains = self.grain_changes.applied_to(self.minion).grains;
                return Ok(follow(grains.enough_for(&path), &path, ":")
                    .cloned()
                    .into_iter()
                    .collect());
            }
            Request::Setting { name } => {
                return Ok(setting(self.config, self.is_here, self.minion, &name));
            }
            Request::File { url, .. } => return self.file(&url),
            Request::Listing { url, keep_links } => {
                let (view, folder) = self.locate(&url)?;
                return crate::states::listing(view, folder, keep_links).map_err(Failure::new);
            }
            Request::SetGrain { name, value } => self.grain_changes.set(name, value),
            // As in Salt, a refresh does not reach the compile that is under way.
            Request::Reload { .. } => {}
            _ => hostctl_lowstate::unsupported!(
                "a template cannot have it do that, though a state can"
            ),
        }
        Ok(Value::Null)
    }
}
