use hostctl_sdk::module::{Module, Outcome, Run};
use hostctl_sdk::{Minion, Result, map, system};
use serde::Deserialize;

/// The arguments of the state `present`. `name` is the file's path.
#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Present {
    name: String,
    text: String,
}

#[derive(Deserialize)]
struct Named {
    name: String,
}

fn present(run: Run, Present { name, text }: Present) -> Result<Outcome> {
    if system::read(&name)?.is_some_and(|old| old == text.as_bytes()) {
        return Ok(Outcome::unchanged("The text is in place"));
    }
    run.change("The text is new", map! { "text" => &text }, || {
        system::write(&name, text.as_bytes(), 0o644)
    })
}

/// Runs when a watched state has changed, and this one has not.
fn on_watch(run: Run, Named { name }: Named) -> Result<Outcome> {
    run.change("A watched state has changed", map! { "noted" => true }, || {
        system::write(&format!("{name}.noted"), b"", 0o644)
    })
}

/// An execution function, for templates and for `hostctl call`.
fn greeting(minion: Minion, Named { name }: Named) -> Result<String> {
    Ok(format!("Hello {name}, from {}", minion.id()))
}

hostctl_sdk::module!(
    Module::default()
        .state("present", present)
        .on_watch(on_watch)
        .function("greeting", &["name"], greeting)
);
