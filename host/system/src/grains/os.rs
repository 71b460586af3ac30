//! The grains for the kernel, the distribution and the init system.

use std::collections::HashMap;
use std::path::Path;

use hostctl_value::{Map, Value, map};

use super::query::{ask, read};

/// The `os` and `os_family` of each `ID` in os-release for which they do not follow from the name.
const DISTRIBUTIONS: [(&str, &str, &str); 20] = [
    ("almalinux", "AlmaLinux", "RedHat"),
    ("amzn", "Amazon", "RedHat"),
    ("arch", "Arch", "Arch"),
    ("archarm", "Arch ARM", "Arch"),
    ("cloudlinux", "CloudLinux", "RedHat"),
    ("fedora", "Fedora", "RedHat"),
    ("gentoo", "Gentoo", "Gentoo"),
    ("linuxmint", "Mint", "Debian"),
    ("manjaro", "Manjaro", "Arch"),
    ("ol", "OEL", "RedHat"),
    ("openEuler", "openEuler", "RedHat"),
    ("opensuse-leap", "SUSE", "Suse"),
    ("opensuse-tumbleweed", "SUSE", "Suse"),
    ("photon", "VMware Photon OS", "RedHat"),
    ("pop", "Pop", "Debian"),
    ("rhel", "RedHat", "RedHat"),
    ("rocky", "Rocky", "RedHat"),
    ("sles", "SUSE", "Suse"),
    ("sles_sap", "SUSE", "Suse"),
    ("void", "Void", "Void"),
];

/// The family of any other distribution that says it is like one of these.
const FAMILIES: [(&str, &str); 6] = [
    ("debian", "Debian"),
    ("ubuntu", "Debian"),
    ("rhel", "RedHat"),
    ("fedora", "RedHat"),
    ("suse", "Suse"),
    ("arch", "Arch"),
];

pub fn grains() -> Map {
    let uname = rustix::system::uname();
    let kernel = [
        ("kernel", uname.sysname()),
        ("nodename", uname.nodename()),
        ("kernelrelease", uname.release()),
        ("kernelversion", uname.version()),
        ("cpuarch", uname.machine()),
    ];
    let mut grains: Map = kernel
        .into_iter()
        .map(|(name, value)| (name, value.to_string_lossy().into_owned()))
        .collect();
    let os_release = read("/etc/os-release").or_else(|| read("/usr/lib/os-release"));
    grains.extend(distribution(&os_release.unwrap_or_default(), read("/etc/debian_version")));
    grains.extend(map! {
        "init" => init_system(),
        "ps" => "ps -efHww",
        "kernelparams" => kernel_parameters(),
    });
    grains.extend(
        read("/etc/machine-id")
            .or_else(|| read("/var/lib/dbus/machine-id"))
            .map(|id| ("machine_id", id)),
    );
    grains
}

/// The grains that only the system's programs can give: `osarch`, `systemd` and `selinux`.
pub fn software() -> Map {
    let is_debian = Path::new("/etc/debian_version").exists();
    let packaged = is_debian.then(|| ask("dpkg", &["--print-architecture"])).flatten();
    let machine = || rustix::system::uname().machine().to_string_lossy().into();
    let mut grains = map! { "osarch" => packaged.unwrap_or_else(machine) };
    grains.extend(systemd().map(|systemd| ("systemd", systemd)));
    if let Some(mode) = ask("getenforce", &[]) {
        grains.insert("selinux", map! { "enabled" => mode != "Disabled", "enforced" => mode });
    }
    grains
}

fn distribution(os_release: &str, debian_version: Option<String>) -> Map {
    let pairs = os_release.lines().filter_map(|line| line.split_once('='));
    let fields: HashMap<_, _> =
        pairs.filter_map(|(name, value)| Some((name, shlex::split(value)?.join(" ")))).collect();
    let field = |name| fields.get(name).map_or("", String::as_str);
    let (id, name) = (field("ID"), field("NAME"));
    let full_name = if name == "openSUSE Leap" { "Leap" } else { name };
    // Debian's unstable and testing have no number.
    let numbered = fields.get("VERSION_ID").map(String::as_str);
    let release = numbered.or(debian_version.as_deref()).unwrap_or_default();
    let short_name = name.replace(" GNU/Linux", "").replace(" Linux", "");
    let likeness = [id].into_iter().chain(field("ID_LIKE").split(' '));
    let family = likeness
        .filter_map(|like| FAMILIES.iter().find(|(known, _)| *known == like))
        .map(|(_, family)| *family)
        .next();
    let known = DISTRIBUTIONS.iter().find(|(known, ..)| *known == id);
    let (os, family) =
        known.map_or((&*short_name, family.unwrap_or(&short_name)), |(_, os, family)| (os, family));
    let stated = fields.get("VERSION_CODENAME").map_or(field("PRETTY_NAME"), String::as_str);
    let in_brackets = field("VERSION").split(['(', ')']).nth(1);
    let codename =
        in_brackets.filter(|_| ["almalinux", "rhel", "rocky"].contains(&id)).unwrap_or(stated);

    let parts: Vec<Value> = release
        .split('.')
        .map(|part| part.parse::<i64>().map_or(part.into(), Value::Int))
        .collect();
    let finger_name =
        if ["Debian", "Raspbian", "AlmaLinux"].contains(&os) { os } else { full_name };
    let finger_release = if ["Ubuntu", "Pop", "NixOS"].contains(&os) {
        release.into()
    } else {
        parts[0].to_string()
    };
    let mut grains = map! {
            "os" => os,
            "os_family" => family,
            "oscodename" => codename,
            "osfullname" => full_name,
            "osrelease" => release,
            "osfinger" => format!("{finger_name}-{finger_release}"),
            "lsb_distrib_id" => name,
    "lsb_distrib_codename" => if id == "rhel" { stated } else { codename },
    };
    grains.extend(numbered.map(|release| ("lsb_distrib_release", release)));
    grains.extend(parts[0].as_int().map(|major| ("osmajorrelease", major)));
    grains.insert("osrelease_info", parts);
    grains
}

fn init_system() -> &'static str {
    if Path::new("/run/systemd/system").exists() {
        return "systemd";
    }
    match read("/proc/1/comm").as_deref() {
        Some("init")
            if Path::new("/etc/inittab").exists() && !Path::new("/run/openrc").exists() =>
        {
            "sysvinit"
        }
        Some("runit" | "my_init") => "runit",
        Some(name) => ["supervisord", "dumb-init", "tini"]
            .into_iter()
            .find(|known| *known == name)
            .unwrap_or("unknown"),
        None => "unknown",
    }
}

fn systemd() -> Option<Map> {
    let answer = ask("systemctl", &["--version"])?;
    Some(map! {
        "version" => answer.split_whitespace().nth(1)?,
        "features" => answer.lines().nth(1)?,
    })
}

fn kernel_parameters() -> Value {
    let words = read("/proc/cmdline").and_then(|line| shlex::split(&line)).unwrap_or_default();
    let pair = |word: &String| match word.split('=').collect::<Vec<_>>()[..] {
        [name, value] => vec![Some(name.to_owned()), Some(value.into())],
        ref parts => vec![Some(parts[0].into()), None],
    };
    words.iter().map(pair).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn distributions_get_salts_names() {
        for (os_release, expected) in [
            (
                "NAME=\"Debian GNU/Linux\"\nID=debian\nVERSION_ID=\"12\"\nVERSION_CODENAME=bookworm",
                "Debian Debian Debian-12 bookworm",
            ),
            (
                "NAME=Ubuntu\nID=ubuntu\nID_LIKE=debian\nVERSION_ID=24.04\nVERSION_CODENAME=noble",
                "Ubuntu Debian Ubuntu-24.04 noble",
            ),
            (
                "NAME='Rocky Linux'\nID=rocky\nVERSION_ID=9.4\nVERSION='9.4 (Blue Onyx)'",
                "Rocky RedHat Rocky Linux-9 Blue Onyx",
            ),
            (
                "NAME='openSUSE Leap'\nID=opensuse-leap\nVERSION_ID=15.6\nPRETTY_NAME='Leap 15.6'",
                "SUSE Suse Leap-15 Leap 15.6",
            ),
            (
                "NAME=SLES_SAP\nID=sles_sap\nID_LIKE=suse\nVERSION_ID=15.5\nPRETTY_NAME='SAP 15 SP5'",
                "SUSE Suse SLES_SAP-15 SAP 15 SP5",
            ),
            (
                "NAME='Fedora Linux'\nID=fedora\nVERSION_ID=40\nVERSION='40 (Server)'\nVERSION_CODENAME=''",
                "Fedora RedHat Fedora Linux-40 ",
            ),
            (
                "NAME='Debian GNU/Linux'\nID=debian\nVERSION_CODENAME=trixie",
                "Debian Debian Debian-trixie/sid trixie",
            ),
        ] {
            let grains = distribution(os_release, Some("trixie/sid".into()));
            assert_eq!(
                ["os", "os_family", "osfinger", "oscodename"]
                    .map(|name| grains.text(name).unwrap())
                    .join(" "),
                expected
            );
        }
    }
}
