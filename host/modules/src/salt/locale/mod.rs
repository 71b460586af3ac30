//! `locale.present` and `locale.system`.

use std::path::Path;

use hostctl_lowstate::{Result, fail, failure};
use hostctl_value::map;

use super::file::edit::terminated;
use super::file::write::Write;
use crate::arguments::{Line, Word, arguments};
use crate::context::Context;
use crate::function::{command, probe};
use crate::module::Module;
use crate::plan::Plan;
use crate::state::{State, apply_now, preview_now, state};

pub const MODULE: Module = Module {
    functions: &[
        probe("locale.avail", "locale", |context, arguments| {
            Ok(preview_now::<Present>(context, arguments.renamed(&[("locale", "name")]))?
                .is_empty()
                .into())
        }),
        command("locale.gen_locale", "locale", |context, arguments| {
            apply_now::<Present>(context, arguments.renamed(&[("locale", "name")]))
                .map(|_| true.into())
        }),
        command("locale.set_locale", "locale", |context, arguments| {
            apply_now::<System>(context, arguments.renamed(&[("locale", "name")]))
                .map(|_| true.into())
        }),
    ],

    states: &[state::<Present>("locale.present"), state::<System>("locale.system")],
    ..Module::EMPTY
};

/// Debian's list of the locales to make, and of those that it could.
const WANTED: &str = "/etc/locale.gen";
const SUPPORTED: &str = "/usr/share/i18n/SUPPORTED";

/// A locale's name in a form for comparing, in which `en_US.UTF-8 UTF-8` and `en_US.utf8` are
/// equal.
fn normal(locale: &str) -> String {
    locale.split_whitespace().next().unwrap_or_default().to_lowercase().replace('-', "")
}

/// The text with `line` in place of the first that `is_old` picks, or else at its end.
fn with_line(text: &str, line: &str, is_old: impl Fn(&str) -> bool) -> String {
    let mut lines: Vec<_> = text.lines().collect();
    let Some(index) = lines.iter().position(|old| is_old(old)) else {
        return format!("{}{line}\n", terminated(text));
    };
    lines[index] = line;
    lines.join("\n") + "\n"
}

arguments! {
    /// The state `locale.present`.
    pub struct Present { name: Line }
}

impl Present {
    fn exists(&self, context: &Context) -> Result<bool> {
        Ok(context
            .program("locale")
            .arg("-a")
            .output()?
            .lines()
            .any(|name| normal(name) == normal(&self.name)))
    }

    fn generate(&self, context: &Context) -> Result {
        let Some(wanted) = context.files().read_text(Path::new(WANTED))? else {
            let name = self.name.split_whitespace().next().unwrap_or_default();
            let (input, charmap) = name.split_once('.').unwrap_or((name, "UTF-8"));
            return context
                .program("localedef")
                .args(["-i", input, "-f", charmap, "--", name])
                .finish();
        };
        let supported = context.files().read_text(Path::new(SUPPORTED))?.unwrap_or_default();
        let line = supported.lines().find(|line| normal(line) == normal(&self.name));
        let line = line.ok_or_else(|| failure!("{SUPPORTED} does not list {}", self.name))?;
        Write::text(
            WANTED,
            with_line(&wanted, line, |old| old.trim_start_matches(['#', ' ']).trim_end() == line),
        )
        .now(context)?;
        context.program("locale-gen").finish()
    }
}

impl State for Present {
    fn check<'a>(&'a self, context: &'a Context) -> Result<Plan<'a>> {
        if self.exists(context)? {
            return Plan::unchanged(format_args!("The locale {} exists", self.name));
        }
        Plan::change(
            format_args!("The locale {}", self.name),
            "generated",
            map! { "locale" => &*self.name },
            |_| {
                self.generate(context)?;
                if !self.exists(context)? {
                    fail!("the locale {} is still missing", self.name);
                }
                Ok(())
            },
        )
    }
}

arguments! {
    /// The state `locale.system`.
    pub struct System { name: Word }
}

impl State for System {
    fn validate(&self, _: &Context) -> Result {
        // Shells read the file.
        if self.name.contains(|next: char| !next.is_ascii_alphanumeric() && !"_-.@".contains(next))
        {
            fail!("'name' must be a locale such as en_US.UTF-8");
        }
        Ok(())
    }

    fn check<'a>(&'a self, context: &'a Context) -> Result<Plan<'a>> {
        let path = if context.os_family()? == "Debian" {
            "/etc/default/locale"
        } else {
            "/etc/locale.conf"
        };
        let old = context.files().read_text(Path::new(path))?.unwrap_or_default();
        if old.lines().any(|line| {
            line.strip_prefix("LANG=").is_some_and(|value| value.trim_matches('"') == &*self.name)
        }) {
            return Plan::unchanged(format_args!("The system's locale is {}", self.name));
        }
        Write::text(
            path,
            with_line(&old, &format!("LANG=\"{}\"", self.name), |line| line.starts_with("LANG=")),
        )
        .plan(context)
    }
}
