//! The keys that Salt has in the changes of `user.present`, since programs read them.

use hostctl_lowstate::Result;
use hostctl_value::Map;

use super::functions::describe;
use crate::context::Context;

/// Salt's names for the fields of `shadow`, from the third.
const AGES: [&str; 6] = ["lstchg", "min", "max", "warn", "inact", "expire"];

/// What is known of a user at one moment.
#[derive(Default)]
pub struct Snapshot {
    info: Map,
    hash: Option<String>,
    ages: Map,
}

impl Snapshot {
    pub fn of(context: &Context, name: &str) -> Result<Snapshot> {
        let accounts = context.accounts();
        let Some(user) = accounts.named("passwd", name)? else { return Ok(Snapshot::default()) };
        let shadow = accounts.named("shadow", name)?;
        let age = |index| shadow.as_ref().and_then(|entry| entry.number(index)).unwrap_or(-1);
        Ok(Snapshot {
            info: describe(context, &user)?,
            hash: shadow.as_ref().map(|entry| entry.field(1).into()),
            ages: AGES.into_iter().zip((2..).map(age)).collect(),
        })
    }

    /// All that `user.info` says of a new user, or else what has changed.
    pub fn since(self, before: &Snapshot) -> Map {
        if before.info.is_empty() {
            return self.info;
        }
        let differing = |now: Map, earlier: &Map| {
            let now = now.into_iter();
            Vec::from_iter(now.filter(|(key, value)| earlier.get_key(key) != Some(value)))
        };
        let mut changes = Map::from_iter(differing(self.info, &before.info));
        changes.extend(differing(self.ages, &before.ages));
        changes.extend((self.hash != before.hash).then_some(("passwd", "XXX-REDACTED-XXX")));
        changes
    }
}
