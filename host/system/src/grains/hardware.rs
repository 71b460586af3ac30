//! The grains for processors, memory, disks and firmware.

use std::path::Path;

use hostctl_value::{Map, Value, map};

use super::query::{fields, names_in, read};

/// Each grain's file in the kernel's DMI folder.
const FIRMWARE: [(&str, &str); 8] = [
    ("biosreleasedate", "bios_date"),
    ("biosvendor", "bios_vendor"),
    ("biosversion", "bios_version"),
    ("boardname", "board_name"),
    ("manufacturer", "sys_vendor"),
    ("productname", "product_name"),
    ("serialnumber", "product_serial"),
    ("uuid", "product_uuid"),
];

/// The text of one file in the kernel's DMI folder.
pub fn firmware(file: &str) -> Option<String> {
    read(format!("/sys/class/dmi/id/{file}"))
}

pub fn grains() -> Map {
    let [processors, memory] =
        ["/proc/cpuinfo", "/proc/meminfo"].map(|path| read(path).unwrap_or_default());
    let mebibytes = |name| {
        fields(&memory, name)
            .find_map(|size| size.trim_end_matches(" kB").parse::<i64>().ok())
            .unwrap_or(0)
            / 1024
    };
    let flags = fields(&processors, "flags")
        .chain(fields(&processors, "Features"))
        .next()
        .unwrap_or_default();
    let mut grains = map! {
        "num_cpus" => fields(&processors, "processor").count(),
        "cpu_model" => fields(&processors, "model name").next().unwrap_or("Unknown"),
        "cpu_flags" => flags.split_whitespace().collect::<Value>(),
        "mem_total" => mebibytes("MemTotal"),
        "swap_total" => mebibytes("SwapTotal"),
        "efi" => Path::new("/sys/firmware/efi").exists(),
    };
    let mut disks = names_in("/sys/block");
    disks.retain(|disk| {
        Path::new("/sys/block")
            .join(disk)
            .read_link()
            .is_ok_and(|device| !device.starts_with("../devices/virtual"))
    });
    let (solid, spinning): (Vec<_>, Vec<_>) = disks.into_iter().partition(|disk| {
        read(format!("/sys/block/{disk}/queue/rotational")).as_deref() == Some("0")
    });
    grains.extend(map! { "disks" => spinning, "ssds" => solid });
    grains.extend(FIRMWARE.into_iter().filter_map(|(grain, file)| Some((grain, firmware(file)?))));
    grains
}
