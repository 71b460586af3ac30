//! The `timezone` module.

use std::path::Path;

use hostctl_lowstate::{Result, fail};
use hostctl_system::files::{Links, Staging};
use hostctl_value::Map;

use super::file::write::Write;
use crate::arguments::{Word, arguments};
use crate::context::Context;
use crate::function::{command, probe};
use crate::module::Module;
use crate::plan::Plan;
use crate::state::{State, apply_now, state};

pub const MODULE: Module = Module {
    functions: &[
        probe("timezone.get_zone", "", |context, _| {
            let link = context.files().read_link(LOCAL_TIME).unwrap_or_default();
            let linked =
                link.to_string_lossy().split_once("zoneinfo/").map(|(_, zone)| zone.to_owned());
            let named = context
                .files()
                .read_text("/etc/timezone".as_ref())?
                .map(|text| text.trim().to_owned());
            Ok(linked.or(named).unwrap_or("UTC".into()).into())
        }),
        command("timezone.set_zone", "timezone", |context, arguments| {
            let arguments =
                hostctl_value::map! { "name" => arguments["timezone"].clone(), "utc" => false };
            apply_now::<System>(context, arguments).map(|_| true.into())
        }),
    ],
    states: &[state::<System>("timezone.system")],
    ..Module::EMPTY
};

const LOCAL_TIME: &str = "/etc/localtime";

/// The file whose third line says whether the hardware clock keeps UTC or local time.
const ADJUSTMENTS: &str = "/etc/adjtime";

arguments! {
    /// The state `timezone.system`.
    pub struct System { name: Word, utc: bool = true }
}

impl System {
    fn set_zone(&self, context: &Context, zone: &Path) -> Result {
        if !context.files().is_file(zone) {
            fail!("there is no time zone {}; is tzdata installed?", self.name);
        }
        let place = context.files().with_parents(Path::new(LOCAL_TIME), Links::Keep, None)?;
        let staging = Staging::beside(context.files(), &place)?;
        let link = staging.place("link")?.make_link(zone)?;
        staging.commit(&link, &place)?;
        if context.os_family()? == "Debian" {
            Write::text("/etc/timezone", format!("{}\n", self.name)).now(context)?;
        }
        Ok(())
    }
}

impl State for System {
    fn validate(&self, _: &Context) -> Result {
        if self.name.starts_with('/') || self.name.contains("..") {
            fail!("'name' must be a time zone such as Europe/Paris");
        }
        Ok(())
    }

    fn check<'a>(&'a self, context: &'a Context) -> Result<Plan<'a>> {
        let zone = Path::new("/usr/share/zoneinfo").join(&*self.name);
        let has_zone = context.files().read(&zone).is_ok_and(|wanted| {
            context.files().read(LOCAL_TIME).is_ok_and(|current| current == wanted)
        });
        // As in Salt, `utc: false` leaves the clock alone.
        let local_clock = context
            .files()
            .read_text(Path::new(ADJUSTMENTS))?
            .filter(|text| self.utc && text.contains("LOCAL"));
        let mut changes = Map::from_iter((!has_zone).then_some(("timezone", &*self.name)));
        changes.extend(local_clock.is_some().then_some(("utc", true)));
        if changes.is_empty() {
            return Plan::unchanged(format_args!("The time zone is {}", self.name));
        }
        Plan::change("The time zone", &format!("set to {}", self.name), changes, move |_| {
            if !has_zone {
                self.set_zone(context, &zone)?;
            }
            local_clock.map_or(Ok(()), |text| {
                Write::text(ADJUSTMENTS, text.replace("LOCAL", "UTC")).now(context)
            })
        })
    }
}
