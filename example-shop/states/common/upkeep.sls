tools:
  pkg.installed:
    - pkgs: [logrotate, rsync]
    - install_recommends: false

Etc/UTC:
  timezone.system

net.core.somaxconn:
  sysctl.present:
    - value: 1024

nightly-highstate:
  schedule.present:
    - function: state.apply
    - job_kwargs:
        test: true
    - hours: 24
    - splay: 600
    - run_on_start: false

managed_by:
  grains.present:
    - value: operations
