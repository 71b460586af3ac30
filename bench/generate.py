"""Writes a site of formulas in the common map.jinja style. Each gives a minion eight states."""

import json
from pathlib import Path

DEFAULTS = """\
package: NAME
service: {name: NAME, enable: true}
config: {path: /etc/NAME/NAME.conf, mode: '0640', settings: {workers: 2, log: /var/log/NAME}}
user: NAME
instances: {}
"""
FAMILIES = """\
Debian: {package: NAME-server}
RedHat: {service: {name: NAMEd}, config: {path: /etc/NAME.conf}}
"""
MAP = """\
{%- set root = tpldir.split('/')[0] %}
{%- import_yaml root ~ '/defaults.yaml' as defaults %}
{%- import_yaml root ~ '/families.yaml' as families %}
{%- set by_family = salt['grains.filter_by'](families, grain='os_family') or {} %}
{%- do salt['defaults.merge'](defaults, by_family) %}
{%- set app = salt['pillar.get'](root, default=defaults, merge=True) %}
"""
IMPORT = "{%- from 'NAME/map.jinja' import app with context %}\n"
INSTALL = """\
NAME-package:
  pkg.installed:
    - name: {{ app.package }}
NAME-user:
  user.present:
    - name: {{ app.user }}
    - system: true
    - require:
      - pkg: NAME-package
"""
CONFIG = """\
include:
  - .install
NAME-config:
  file.managed:
    - name: {{ app.config.path }}
    - source: salt://NAME/files/main.conf
    - template: jinja
    - mode: '{{ app.config.mode }}'
    - context: {{ {'settings': app.config.settings} | json }}
    - require:
      - user: NAME-user
{%- for instance, options in app.instances | dictsort %}
NAME-instance-{{ instance }}:
  file.serialize:
    - name: {{ '/etc/%s/%s.json' % ('NAME', instance) }}
    - dataset:
        {{ options | yaml(False) | indent(8) }}
    - watch_in:
      - service: NAME-service
{%- endfor %}
"""
SERVICE = """\
NAME-service:
  service.running:
    - name: {{ app.service.name }}
    - enable: {{ app.service.enable }}
    - watch:
      - file: NAME-config
"""
PILLAR = """\
NAME:
  config:
    settings: {workers: {{ grains.num_cpus * 2 }}, node: NODE}
  instances:
{%- for number in range(4) %}
    part{{ number }}: {port: {{ 8000 + number }}, tags: [a, b], debug: {{ number is odd }}}
{%- endfor %}
"""


def write_site(site: Path, formulas: int, personal: int) -> None:
    """The first `personal` formulas have pillar that differs for every minion."""
    names = [f"app{number}" for number in range(formulas)]
    top = json.dumps({"base": {"*": names}})
    config = {
        "id": "web1",
        "root_dir": str(site / "root"),
        "file_roots": {"base": [str(site / "states")]},
        "pillar_roots": {"base": [str(site / "pillar")]},
    }
    files = {"minion": json.dumps(config), "states/top.sls": top, "pillar/top.sls": top}
    formula = {
        "states/NAME/defaults.yaml": DEFAULTS,
        "states/NAME/families.yaml": FAMILIES,
        "states/NAME/map.jinja": MAP,
        "states/NAME/init.sls": "include: [.install, .config, .service]\n",
        "states/NAME/install.sls": IMPORT + INSTALL,
        "states/NAME/config.sls": IMPORT + CONFIG,
        "states/NAME/service.sls": IMPORT + SERVICE,
        "pillar/NAME.sls": PILLAR,
    }
    for number, name in enumerate(names):
        node = "{{ grains.id }}" if number < personal else "any"
        for path, text in formula.items():
            files[path.replace("NAME", name)] = text.replace("NAME", name).replace("NODE", node)
    for path, text in files.items():
        (site / path).parent.mkdir(parents=True, exist_ok=True)
        (site / path).write_text(text)
