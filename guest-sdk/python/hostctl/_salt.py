"""The few modules of the `salt` package that simple plugins import."""

import collections
import copy
import json
import sys
from types import ModuleType
from typing import Any

from . import Error, _functions, _host

EXCEPTIONS = "CommandExecutionError CommandNotFoundError SaltInvocationError SaltRenderError"


def call(name: str, *arguments: object, **keywords: object) -> Any:
    return _functions.Functions({})[name](*arguments, **keywords)


def to_str(text: str | bytes, encoding: str | None = None) -> str:
    return text if isinstance(text, str) else text.decode(encoding or "utf-8")


def to_bytes(text: str | bytes, encoding: str | None = None) -> bytes:
    return text.encode(encoding or "utf-8") if isinstance(text, str) else text


def load_yaml(source: Any) -> Any:
    text = to_str(source.read() if hasattr(source, "read") else source)
    return call("slsutil.deserialize", "yaml", text)


def update(dest: Any, upd: Any, recursive_update: bool = True, merge_lists: bool = False) -> Any:
    call("slsutil.update", dest, upd, recursive_update, merge_lists)
    return dest


def merge(obj_a: Any, obj_b: Any, *arguments: object, **keywords: object) -> Any:
    return call("slsutil.merge", copy.deepcopy(obj_a), obj_b, *arguments, **keywords)


def traverse(data: Any, key: str, default: object = None, delimiter: str = ":") -> Any:
    context = {"data": data, "key": key, "default": default, "delimiter": delimiter}
    template = "{{ {'found': data|traverse(key, default, delimiter)}|json(sort_keys=False) }}"
    return _host.render("jinja|json", template, context)["found"]


def install() -> None:
    members: dict[str, dict[str, object]] = {
        "salt": {},
        "salt.exceptions": {
            "SaltException": Error,
            **{name: type(name, (Error,), {}) for name in EXCEPTIONS.split()},
        },
        "salt.utils": {},
        "salt.utils.data": {"traverse_dict_and_list": traverse},
        "salt.utils.dictupdate": {"merge": merge, "update": update},
        "salt.utils.json": {
            name: getattr(json, name) for name in ("dump", "dumps", "load", "loads")
        },
        "salt.utils.odict": {"OrderedDict": collections.OrderedDict},
        "salt.utils.stringutils": {"to_bytes": to_bytes, "to_str": to_str, "to_unicode": to_str},
        "salt.utils.yaml": {"safe_load": load_yaml},
    }
    for name, contents in members.items():
        sys.modules[name] = module = ModuleType(name)
        vars(module).update(contents, __path__=[])
        parent, _, child = name.rpartition(".")
        if parent:
            setattr(sys.modules[parent], child, module)
