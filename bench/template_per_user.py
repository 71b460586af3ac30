"""Times a quiet run with a template for each user in the pillar, beside salt-call."""

import argparse
import tempfile
from pathlib import Path

from measure import peak_mib, report, run
from templated_files import quiet_run, write_files

STATES = """\
{% for user in pillar.users %}
OUT/{{ user }}:
  file.managed:
    - source: salt://key.j2
    - template: jinja
    - makedirs: true
    - context: {who: {{ user }} }
{% endfor %}
"""
USER = "  u{0}: {{uid: {0}, shell: /bin/bash, groups: [dev, ops], key: k{0:0380}}}\n"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--hostctl", default="target/release/hostctl")
    parser.add_argument("--salt-call", default="salt-call")
    parser.add_argument("--users", type=int, default=1500)
    parser.add_argument("--runs", type=int, default=3)
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        site = Path(scratch)
        files = {
            "states/many.sls": STATES.replace("OUT", f"{site}/out"),
            "states/key.j2": "{{ salt['pillar.get']('users:' ~ who ~ ':key') }}\n",
            "pillar/service.sls": "users:\n" + "".join(map(USER.format, range(options.users))),
        }
        arguments = write_files(site, files)
        contenders = {
            "salt-call": [options.salt_call, *arguments],
            "hostctl": [options.hostctl, "call", *arguments],
        }
        # hostctl writes the files, so Salt's quiet run also shows that their content is Salt's.
        run(contenders["hostctl"], site)
        rounds = [
            [quiet_run(command, site, options.users) for command in contenders.values()]
            for _ in range(options.runs)
        ]
        salt, own = (
            report(name, [runs[index] for runs in rounds], peak_mib(command, site))
            for index, (name, command) in enumerate(contenders.items())
        )
    print(f"{salt / own:.0f} times less CPU")


if __name__ == "__main__":
    main()
