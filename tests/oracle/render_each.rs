//! Renders many SLS files in one process, for the differential tests: `render-each CONFIG_DIR
//! GRAINS COUNT text|low`. For each of the SLS `t0`, `t1`, ... it prints a line of JSON with the
//! `result` or the `error`.

use std::path::Path;

use anyhow::{Result, bail};
use hostctl_compiler::{Site, Stage};
use hostctl_config::{Config, read_map};
use hostctl_value::{Map, json, map};

fn main() -> Result<()> {
    let [_, directory, grains, count, stage] = &std::env::args().collect::<Vec<_>>()[..] else {
        bail!("usage: render-each CONFIG_DIR GRAINS COUNT text|low")
    };
    let (config, grains, count) = (
        Config::load(Some(Path::new(directory)), hostctl_config::Role::Minion, Map::new())?,
        read_map(Path::new(grains))?,
        count.parse()?,
    );
    let stage = if stage == "low" { Stage::Low } else { Stage::Text };
    let worker =
        std::thread::Builder::new().stack_size(Site::stack_size(&config)).spawn(move || {
            let site = hostctl_compiler::Setup::new(config, 1, None)?.open(None)?;
            let compile = site.compile_for("web1", grains.into(), Map::new());
            for name in (0..count).map(|index: usize| format!("t{index}")) {
                let answer = match compile.states(std::slice::from_ref(&name), stage) {
                    Ok(result) => map! { "result" => result.get(&name).unwrap_or(&result).clone() },
                    Err(report) => map! { "error" => report.to_string() },
                };
                println!("{}", json::write(&answer.into(), &json::Style::default())?);
            }
            Ok(())
        });
    worker?.join().unwrap_or_else(|cause| std::panic::resume_unwind(cause))
}
