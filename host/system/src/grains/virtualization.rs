//! The grains `virtual` and `virtual_subtype`.

use std::os::unix::fs::MetadataExt;
use std::path::Path;

use hostctl_value::{Map, map};

use super::hardware::firmware;
use super::query::{fields, read};

/// A word in the firmware's names, and the two grains that it gives.
const HYPERVISORS: [(&str, &str, Option<&str>); 13] = [
    ("Amazon EC2", "Nitro", Some("Amazon EC2")),
    ("BHYVE", "bhyve", None),
    ("Google", "gce", None),
    ("HVM domU", "xen", Some("Xen HVM DomU")),
    ("Nutanix", "kvm", Some("Nutanix AHV")),
    ("oVirt", "kvm", Some("ovirt")),
    ("Parallels", "Parallels", None),
    ("RHEV Hypervisor", "kvm", Some("rhev")),
    ("Virtual Machine", "VirtualPC", None),
    ("VirtualBox", "VirtualBox", None),
    ("VMware", "VMware", None),
    ("KVM", "kvm", None),
    ("QEMU", "kvm", None),
];

pub fn grains() -> Map {
    let (kind, subtype) = container().unwrap_or_else(machine);
    let mut grains = map! { "virtual" => kind };
    grains.extend(
        is_chroot().then_some("chroot").or(subtype).map(|subtype| ("virtual_subtype", subtype)),
    );
    grains
}

fn container() -> Option<(&'static str, Option<&'static str>)> {
    let environment = read("/proc/1/environ").unwrap_or_default();
    let declared = environment
        .split('\0')
        .find_map(|variable| variable.strip_prefix("container="))
        .map(String::from);
    let declared = declared.or_else(|| read("/run/systemd/container")).unwrap_or_default();
    let groups = read("/proc/1/cgroup").unwrap_or_default();
    if declared.starts_with("lxc") || groups.contains(":/lxc/") {
        return Some(("container", Some("LXC")));
    }
    if declared == "systemd-nspawn" {
        return Some(("systemd-nspawn", None));
    }
    // Trees test for Docker to mean any image build, so Podman answers to that name too.
    let has_marker =
        ["/.dockerenv", "/run/.containerenv"].iter().any(|marker| Path::new(marker).exists());
    (has_marker || ["docker", "podman"].contains(&&*declared) || groups.contains(":/docker/"))
        .then_some(("container", Some("Docker")))
}

fn machine() -> (&'static str, Option<&'static str>) {
    let names = ["sys_vendor", "product_name", "bios_vendor"]
        .map(|file| firmware(file).unwrap_or_default())
        .join(" ");
    if let Some((_, kind, subtype)) =
        HYPERVISORS.into_iter().find(|(word, ..)| names.contains(word))
    {
        return (kind, subtype);
    }
    if read("/sys/hypervisor/type").as_deref() == Some("xen") {
        let is_host = read("/proc/xen/capabilities")
            .is_some_and(|capabilities| capabilities.contains("control_d"));
        return ("xen", Some(if is_host { "Xen Dom0" } else { "Xen PV DomU" }));
    }
    let processors = read("/proc/cpuinfo").unwrap_or_default();
    let is_guest =
        fields(&processors, "flags").any(|flags| flags.split(' ').any(|flag| flag == "hypervisor"));
    (if is_guest { "kvm" } else { "physical" }, None)
}

fn is_chroot() -> bool {
    let [own, first] = ["/", "/proc/1/root/."]
        .map(|root| Path::new(root).metadata().map(|root| (root.dev(), root.ino())));
    matches!((own, first), (Ok(own), Ok(first)) if own != first)
}
