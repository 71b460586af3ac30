//! The connections of `mysql`, `postgres` and `sqlite3`, with Salt's defaults.

use hostctl_value::{Map, Value, map};

use super::{Split, section, take};
use crate::{Database, Grants};

pub fn split(driver: &str, queries: &Value, settings: &Map) -> Split {
    let mut given = section(settings, driver);
    let mut tls = section(&given, "ssl");
    let text = |key, default: &str| given.get(key).map_or(default.into(), Value::to_string);
    let connection = if driver == "sqlite3" {
        map! { "driver" => driver, "database" => text("database", "/var/lib/salt/pillar.db") }
    } else {
        map! {
            "driver" => driver,
            "host" => text("host", "localhost"),
            "user" => text("user", "salt"),
            "database" => text("db", "salt"),
            "tls" => !tls.is_empty(),
            "password" => given.remove("pass").unwrap_or_else(|| "salt".into()),
            "port" => given.remove("port").map(|port| hostctl_yaml::plain_value(&port.to_string())),
        }
    };
    let mut database: Database =
        Value::from(connection).parse().map_err(|error| format!("in '{driver}', {error}"))?;
    database.ca_file = take(&mut tls, "ca")?;
    database.identity = take(&mut tls, "cert")?.zip(take(&mut tls, "key")?);
    let grants = Grants { sql: [(driver.into(), database)].into(), ..Grants::default() };
    Ok((map! { "driver" => driver, "queries" => queries.clone() }.into(), grants))
}
