//! Names that Salt has, whether or not hostctl does. They tell a typing slip from a missing
//! feature.

/// The state modules that react to `watch` in Salt, and that hostctl lacks. Their lowstate must
/// still be Salt's.
pub(crate) const WATCHING_MODULES: [&str; 2] = ["at", "etcd"];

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

/// Those of Salt's beacons that `hostctl minion` has.
pub const BEACONS: [&str; 5] = ["diskusage", "inotify", "load", "memusage", "service"];

/// Whether Salt ships an execution module of this name.
pub fn is_in_salt(module: &str) -> bool {
    SALT_MODULES.split(' ').any(|shipped| shipped == module)
}

/// The modules of Salt's that stand on its daemons, or on data that hostctl keeps. Salt's own code
/// for them would give a wrong answer here, so what is not native is not supported.
const NEED_DAEMONS: &str = "\
    baredoc beacon beacons chroot cloud event grains highstate_doc key match mine minion pillar \
    proxy publish ret salt salt_proxy saltcheck saltutil schedule sdb seed state sys";

/// Modules that have left Salt, each by the start of its name, with the package that has it now.
const MOVED: [(&str, &str); 16] = [
    ("boto", "saltext-boto3"),
    ("consul", "saltext-consul"),
    ("docker", "saltext-dockermod"),
    ("elasticsearch", "saltext-elasticsearch"),
    ("grafana", "saltext-grafana"),
    ("haproxy", "saltext-haproxy"),
    ("helm", "saltext-helm"),
    ("influxdb", "saltext-influxdb"),
    ("kubernetes", "saltext-kubernetes"),
    ("ldap", "saltext-ldap"),
    ("mongodb", "saltext-mongodb"),
    ("mysql_", "saltext-mysql"),
    ("redis", "saltext-redis"),
    ("s3", "saltext-s3"),
    ("vault", "saltext-vault"),
    ("zabbix", "saltext-zabbix"),
];

/// Whether the Python plugin may take this function from Salt.
pub fn may_come_from_salt(function: &str) -> bool {
    let module = function.split('.').next().unwrap_or(function);
    NEED_DAEMONS.split(' ').all(|kept| kept != module)
}

/// The extension that has this function, if one is known to.
pub fn extension_for(function: &str) -> Option<&'static str> {
    MOVED.iter().find(|(start, _)| function.starts_with(start)).map(|(_, package)| *package)
}

/// Advice on a function that hostctl lacks, if the Python plugin alone would not bring it.
pub fn how_to_get(function: &str) -> Option<String> {
    let needs_daemons = || "Salt's own code for it would need Salt's daemons".into();
    let add = |package| format!("add it with `hostctl plugin build --python --with {package}`");
    (!may_come_from_salt(function)).then(needs_daemons).or_else(|| extension_for(function).map(add))
}

/// Whether Salt accepts this argument of a state function, and does nothing with it.
/// `tests/oracle/stray_arguments.py` writes the list.
pub fn is_ignored_by_salt(function: &str, argument: &str) -> bool {
    let mut lines = include_str!("open_states.txt").lines().filter_map(|line| line.split_once(' '));
    lines.any(|(name, heeded)| name == function && heeded.split(' ').all(|known| known != argument))
}

/// Whether Salt's version of a native state function takes arguments that it does not declare.
pub fn takes_any_argument(function: &str) -> bool {
    include_str!("open_states.txt").lines().any(|line| line.split(' ').next() == Some(function))
}
