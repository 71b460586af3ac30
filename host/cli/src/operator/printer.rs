//! Shows minions' returns.

use anyhow::Result;
use hostctl_api::{Outcome, Return};
use hostctl_conductor::reply_of;
use hostctl_value::{Map, Value};

use super::print_now;
use crate::output::{self, Format};
use crate::view::ViewOptions;

/// Scripts look for these words.
const NO_RETURN: &str = "Minion did not return. [No response]";

/// Shows returns as Salt does: each as it comes, or for a program, all in one map.
pub struct Printer<'a> {
    view: &'a ViewOptions,
    opts: &'a Map,
    is_static: bool,
    kept: Vec<Return>,
}

impl<'a> Printer<'a> {
    pub fn new(view: &'a ViewOptions, opts: &'a Map, is_static: bool) -> Printer<'a> {
        let is_static = is_static || matches!(view.out, Some(Format::Json | Format::Yaml));
        Printer { view, opts, is_static, kept: vec![] }
    }

    fn text_of(&self, answer: Return) -> Result<String> {
        let id = answer.minion.clone();
        Ok(self
            .view
            .of_one(
                &id,
                reply_of(answer).unwrap_or(Value::from(NO_RETURN).into()),
                self.opts,
                true,
            )?
            .text)
    }

    pub fn add(&mut self, answer: Return) {
        if self.is_static {
            return self.kept.push(answer);
        }
        match self.text_of(answer) {
            Ok(text) => _ = print_now(&text),
            Err(cause) => output::say("error", cause),
        }
    }

    /// What has not been printed yet.
    pub fn rest(mut self) -> Result<String> {
        let mut kept = std::mem::take(&mut self.kept);
        kept.sort_by(|one, other| one.minion.cmp(&other.minion));
        let Some(format @ (Format::Json | Format::Yaml)) = self.view.out else {
            return kept.into_iter().map(|answer| self.text_of(answer)).collect();
        };
        let value = |answer: Return| {
            (
                answer.minion,
                if answer.outcome == Outcome::Missing { NO_RETURN.into() } else { answer.value.0 },
            )
        };
        format.write(kept.into_iter().map(value).collect::<Map>().into())
    }
}
