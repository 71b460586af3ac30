"""Sites that each grow in one dimension, for scaling.py."""

import json
from collections.abc import Callable
from dataclasses import dataclass

Files = dict[str, str]

LOW = "render a --stage low --out json"
FLEET = "render a --stage low --out jsonl --inventory inventory.json"


@dataclass(frozen=True)
class Dimension:
    make: Callable[[int], Files]
    # What is usual for a large site.
    usual: int
    command: str
    status: int


DIMENSIONS: list[Dimension] = []


def dimension(
    usual: int, command: str = LOW, status: int = 0
) -> Callable[[Callable[[int], Files]], None]:
    return lambda make: DIMENSIONS.append(Dimension(make, usual, command, status))


def each(count: int, line: str) -> str:
    """The line for each number, with that in place of N."""
    return "".join(line.replace("N", str(number)) + "\n" for number in range(count))


def pillar(text: str) -> Files:
    return {"pillar/top.sls": "base: {'*': [a]}\n", "pillar/a.sls": text}


def computed(template: str, result: str) -> Files:
    return {"states/a.sls": f"{template}\ns: {{test.nop: [data: {{{{ {result} }}}}]}}\n"}


def inventory(count: int) -> Files:
    return {"inventory.json": json.dumps({f"m{number}": {} for number in range(count)})}


@dimension(500)
def states(count: int) -> Files:
    state = "s{0}:\n  test.nop:\n    - require: [s{1}]\n    - watch_in: [last]\n"
    chain = "".join(state.format(number + 1, number) for number in range(count))
    return {"states/a.sls": f"s0: test.nop\nlast: test.nop\n{chain}"}


@dimension(100)
def includes(count: int) -> Files:
    files = {f"states/i{number}.sls": f"s{number}: test.nop\n" for number in range(count)}
    return files | {"states/a.sls": "include:\n" + each(count, "- iN")}


@dimension(100)
def glob_includes(count: int) -> Files:
    files = {f"states/apps/i{number}/x.sls": f"s{number}: test.nop\n" for number in range(count)}
    return files | {"states/a.sls": "include:\n" + each(count, "- apps.iN.*")}


@dimension(100)
def excludes(count: int) -> Files:
    files = {f"states/i{number}.sls": f"s{number}: test.nop\n" for number in range(count)}
    return files | {"states/a.sls": "include: ['i*']\nexclude:\n" + each(count, "- sls: iN")}


@dimension(100)
def requisites_on_an_sls(count: int) -> Files:
    files = {f"states/i{number}.sls": f"s{number}: test.nop\n" for number in range(count)}
    waiting = each(count, "tN: {test.nop: [require_in: [sls: iN]]}")
    return files | {"states/a.sls": f"include: ['i*']\n{waiting}"}


@dimension(200)
def glob_requisites(count: int) -> Files:
    line = "/etc/N/x-N: test.nop\nsN: {test.nop: [require: [test: /etc/N/*, test: '*x-N']]}"
    return {"states/a.sls": each(count, line)}


@dimension(200)
def extends_by_name(count: int) -> Files:
    named = each(count, "sN: {test.nop: [name: nN]}")
    return {"states/a.sls": f"{named}extend:\n" + each(count, "  nN: {test: [note: 1]}")}


@dimension(200)
def uses_of_require_in_by_name(count: int) -> Files:
    line = "sN: {test.nop: [name: nN]}\ntN: {test.nop: [require_in: [nN], watch_in: [test: nN]]}"
    return {"states/a.sls": each(count, line)}


@dimension(200, "render a --stage files --out json")
def templates_with_an_alias(count: int) -> Files:
    line = "/N: {file.managed: [contents: '{{ \"{{ x }}\" }}', template: jinja, context: *all]}"
    return {"states/a.sls": "s: {test.nop: [data: &all {x: 1}]}\n" + each(count, line)}


@dimension(100, "check --inventory inventory.json", status=1)
def missing_requisites_in_check(count: int) -> Files:
    line = "state-N: {test.nop: [require: [test: other-N], require_in: [test: later-N]]}"
    return inventory(1) | {"states/top.sls": "base: {'*': [a]}", "states/a.sls": each(count, line)}


@dimension(1000)
def pillar_keys(count: int) -> Files:
    reads = "{% for key in pillar %}{{ salt['pillar.get'](key ~ ':port') }},{% endfor %}"
    state = f"s:\n  test.nop:\n    - data: [{reads}]\n"
    return pillar(each(count, "keyN: {port: N}")) | {"states/a.sls": state}


@dimension(20, "render --root pillar --out json")
def pillar_files_that_add_to_one_list(count: int) -> Files:
    rules = "rules:\n" + each(20, "  - {port: N, host: HOST}")
    files = {f"pillar/r{host}.sls": rules.replace("HOST", str(host)) for host in range(count)}
    return files | {"pillar/top.sls": "base: {'*': ['r*']}", "minion": "pillar_merge_lists: true"}


@dimension(100, "apply a --test --out json")
def users_with_a_template_each(count: int) -> Files:
    state = (
        "SITE/{{ user }}: {file.managed: [source: 'salt://key', template: jinja, who: {{ user }}]}"
    )
    return pillar("users:\n" + each(count, "  uN: {uid: N, groups: [dev, ops], key: kN}")) | {
        "states/a.sls": f"{{% for user in pillar.users %}}\n{state}\n{{% endfor %}}",
        "states/key": "{{ salt['pillar.get']('users', {'root': 0}, merge=True)[who].key }}",
    }


@dimension(500)
def template_lines(count: int) -> Files:
    lines = each(count, "{% set vN = grains.id ~ N %}      - {{ vN | upper }}")
    return {"states/a.sls": f"s:\n  test.nop:\n    - data:\n{lines}"}


@dimension(500)
def maps_through_unique_and_union(count: int) -> Files:
    fill = "{% do a.append({'port': n}) %}{% do b.append({'port': 2 * n}) %}"
    loop = f"{{% set a, b = [], [] %}}{{% for n in range({count}) %}}{fill}{{% endfor %}}"
    filters = "union(b) | intersect(a) | difference(b) | symmetric_difference(b) | unique"
    return computed(loop, f"a | {filters} | length")


@dimension(1000)
def characters_indexed_in_a_loop(count: int) -> Files:
    loop = "{% for n in range(text | length) %}{% do [text[n], text[n:n + 2]] %}{% endfor %}"
    return computed(f"{{% set text = 'é' * {count} %}}{loop}", "1")


@dimension(1000)
def strings_and_lists_joined_in_a_loop(count: int) -> Files:
    join = "{% set ns.text = ns.text ~ ', host-' ~ n %}{% set ns.all = ns.all + [n] %}"
    loop = f"{{% for n in range({count}) %}}{join}{{% endfor %}}"
    return computed("{% set ns = namespace(text='', all=[]) %}" + loop, "ns.text | length")


@dimension(1000)
def listed_files(count: int) -> Files:
    files = {f"states/d{number // 100}/f{number}.sls": "" for number in range(count)}
    return files | computed("", "salt['cp.list_master']() | json")


@dimension(100, "render --stage low --out jsonl --inventory inventory.json")
def minions_with_a_top_entry_each(count: int) -> Files:
    top = "base:\n" + each(count, "  mN: [a]")
    tops = {"states/top.sls": top, "pillar/top.sls": top, "pillar/a.sls": "a: 1"}
    return inventory(count) | tops | computed("", "pillar.a")


@dimension(100, FLEET)
def minions_in_one_pillar_map(count: int) -> Files:
    hosts = pillar("hosts:\n" + each(count, "  mN: {rack: N, roles: [web]}"))
    return inventory(count) | hosts | computed("", "pillar.hosts[grains.id].rack")


@dimension(50, "serve --listen 127.0.0.1:0")
def tenants_at_a_start(count: int) -> Files:
    roots = "{file_roots: {base: [SITE/states]}, pillar_roots: {base: [SITE/tenants/N]}}"
    files = {f"tenants/{number}/top.sls": "" for number in range(count)}
    return files | {"master": "tenants:\n" + each(count, f"  tN: {roots}")}
