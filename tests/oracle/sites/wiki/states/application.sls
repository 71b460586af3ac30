tools:
  pkg.installed:
    - pkgs: [virtualenv, python3-wheel-whl]

/srv/wiki:
  virtualenv.managed:
    - system_site_packages: true

/etc/aliases:
  file.managed:
    - replace: false

webmaster:
  alias.present:
    - target: {{ pillar.readers | join(', ') }}
