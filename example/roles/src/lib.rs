use std::net::{IpAddr, Ipv4Addr, Ipv6Addr};

use hostctl_sdk::{Minion, Result, sql};
use serde::{Deserialize, Serialize};

#[derive(Deserialize)]
struct Config {
    connection: String,
}

#[derive(Deserialize)]
struct Row {
    uuid: [u8; 16],
    role: String,
    address: Vec<u8>,
}

#[derive(Serialize)]
struct Facts {
    machine_uuid: String,
    role: String,
    address: IpAddr,
}

fn facts(minion: Minion, config: Config) -> Result<Facts> {
    let statement = "SELECT uuid, role, address FROM machines WHERE name = ?";
    let rows = sql::query(&config.connection, statement, &[minion.id().into()])?;
    let row: Row = rows.parse()?.pop().ok_or("the inventory does not have this minion")?;

    let mut machine_uuid = format!("{:032x}", u128::from_be_bytes(row.uuid));
    [8, 13, 18, 23].into_iter().for_each(|at| machine_uuid.insert(at, '-'));
    let address = match (<[u8; 4]>::try_from(&*row.address), <[u8; 16]>::try_from(&*row.address)) {
        (Ok(octets), _) => Ipv4Addr::from(octets).into(),
        (_, Ok(octets)) => Ipv6Addr::from(octets).into(),
        _ => return Err("an address must have 4 or 16 bytes".into()),
    };
    Ok(Facts { machine_uuid, role: row.role, address })
}

hostctl_sdk::ext_pillar!(facts);
