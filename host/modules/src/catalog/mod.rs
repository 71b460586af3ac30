//! Names that Salt has, whether or not hostctl does. They tell a typing slip from a missing
//! feature.

/// The state modules that react to `watch` in Salt, and that hostctl lacks. Their lowstate must
/// still be Salt's.
pub(crate) const WATCHING_MODULES: [&str; 4] = ["at", "etcd", "event", "mount"];

/// The execution modules that Salt 3008 ships for Linux. Which of their functions a minion has
/// depends on the software on it.
const SALT_MODULES: &str = "\
    acl aliases alternatives apache archive artifactory asymmetric at baredoc beacons chroot \
    cloud cmd config cp cron cryptdev data debconf defaults devinfo devmap dig disk dnsutil \
    environ ethtool event extfs file firewalld git gpg grains group hashutil highstate_doc hosts \
    http incron ini iosconfig ip ipset iptables jinja kernelpkg key keyboard kmod locale locate \
    log logrotate lowpkg lvm match mine minion mount mysql network nftables npm nxos out pam \
    partition pillar pip pkg pkg_resource postgres ps publish pyenv rabbitmq raid random \
    restartcheck ret salt_proxy salt_version saltcheck saltutil schedule scsi sdb seed selinux \
    service shadow slack slsutil sqlite3 ssh ssh_pki state status supervisord sys sysctl sysfs \
    syslog_ng system temp test timezone tls user virtualenv x509 xfs xml";

/// Whether Salt ships an execution module of this name.
pub fn is_in_salt(module: &str) -> bool {
    SALT_MODULES.split(' ').any(|shipped| shipped == module)
}

/// Whether Salt accepts this argument of a state function, and does nothing with it.
/// `tests/oracle/stray_arguments.py` writes the list.
pub fn is_ignored_by_salt(function: &str, argument: &str) -> bool {
    let mut lines = include_str!("open_states.txt").lines().filter_map(|line| line.split_once(' '));
    lines.any(|(name, heeded)| name == function && heeded.split(' ').all(|known| known != argument))
}
