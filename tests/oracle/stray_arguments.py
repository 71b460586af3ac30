"""Prints host/modules/src/catalog/open_states.txt from the installed Salt.

Each line is one of hostctl's state functions that in Salt takes any argument, and the arguments
that may have an effect there. They are found by following its keywords through Salt's calls. Where
a call cannot be followed, every function of the module's back ends counts.
"""

import ast
import functools
import importlib.util
import re
from pathlib import Path

from state_names import keywords, our_states, parameters

PACKAGE_MANAGERS = ["aptpkg", "yumpkg", "apkpkg", "pkg_resource"]
# The files of the execution modules that load under another name.
BACK_ENDS = {
    "cmd": ["cmdmod"],
    "group": ["groupadd"],
    "pkg": PACKAGE_MANAGERS,
    "pkgrepo": PACKAGE_MANAGERS,
    "service": ["systemd_service", "debian_service", "rh_service"],
    "shadow": ["linux_shadow"],
    "user": ["useradd"],
}
STATE_FILES = {"ini": "ini_manage", "pip": "pip_state", "debconf": "debconfmod"}
# These take any keyword, and then fail on one that they, or the function they call, do not know.
STRICT = {
    "blockdev.formatted",
    "git.config_set",
    "git.config_unset",
    "git.detached",
    "git.latest",
    "x509.pem_managed",
    "x509.private_key_managed",
}

Function = tuple[str, str]
"""A file of Salt's package, without its suffix, and the name of a function in it."""


@functools.cache
def functions_in(file: str) -> dict[str, ast.FunctionDef]:
    spec = importlib.util.find_spec("salt")
    assert spec and spec.origin
    path = Path(spec.origin).parent / f"{file}.py"
    body = ast.parse(path.read_text()).body if path.exists() else []
    return {node.name.rstrip("_"): node for node in body if isinstance(node, ast.FunctionDef)}


def back_ends(module: str) -> list[str]:
    return [f"modules/{file}" for file in BACK_ENDS.get(module, [module])]


def callees(call: ast.Call, caller: ast.FunctionDef, file: str, module: str) -> list[Function]:
    """The functions that a call may reach with the caller's keywords."""
    spreads = any(keyword.arg is None for keyword in call.keywords)
    passed = [*call.args, *(keyword.value for keyword in call.keywords)]
    if not spreads and not any(isinstance(it, ast.Name) and "kwargs" in it.id for it in passed):
        return []
    callee = ast.unparse(call.func).rstrip("_")
    if callee in functions_in(file):
        return [(file, callee)]
    if callee == "win_runas":
        return []
    if callee.startswith("__salt__["):
        # The name may be in a variable, and is then among the caller's own words.
        named = re.findall(r"'(\w+)\.(\w+)'", callee if "'" in callee else ast.unparse(caller))
        if named:
            return [(end, name) for owner, name in named for end in back_ends(owner)]
    if spreads and (isinstance(call.func, ast.Name) or callee.startswith("__salt__[")):
        return [(end, name) for end in back_ends(module) for name in functions_in(end)]
    return []


def listed_names(function: ast.FunctionDef) -> set[str]:
    """The words that a function loops over, which is another way to read keywords."""
    loops = (it.iter for it in ast.walk(function) if isinstance(it, ast.For | ast.comprehension))
    words = (it.value for loop in loops for it in ast.walk(loop) if isinstance(it, ast.Constant))
    return {word for word in words if isinstance(word, str) and word.isidentifier()}


def heeded(start: list[Function], module: str) -> set[str]:
    names: set[str] = set()
    waiting, seen = list(start), set()
    while waiting:
        file, name = key = waiting.pop()
        function = functions_in(file).get(name)
        if key in seen or not function:
            continue
        seen.add(key)
        names |= parameters(function) | listed_names(function)
        names |= keywords(ast.unparse(function).replace("'", '"'))
        for call in (it for it in ast.walk(function) if isinstance(it, ast.Call)):
            waiting += callees(call, function, file, module)
    return {name for name in names if name[0] != "_"}


def main() -> None:
    for state in sorted(set(our_states()) - STRICT):
        module, name = state.split(".")
        file = f"states/{STATE_FILES.get(module, module)}"
        function = functions_in(file).get("wait" if state == "cmd.watch" else name)
        if function and function.args.kwarg:
            # A reaction is given the state's arguments too.
            reacts = module != "file"
            start = [(file, function.name.rstrip("_")), *([(file, "mod_watch")] if reacts else [])]
            print(state, *sorted(heeded(start, module)))


if __name__ == "__main__":
    main()
