"""Makes a component of a folder of Python. `hostctl plugin build` runs this with its own tools.

The component is a snapshot of an interpreter, with its whole library in memory.
"""

import argparse
import ast
import os
import shutil
import sys
import tempfile
from pathlib import Path

import packages

SDK = Path(__file__).parent
CAPABILITIES = ("commands", "decryption", "http", "secrets", "sql")
# These send their requests through the capability `http`.
WEB_CLIENTS = {"http.client", "requests", "salt.utils.http", "urllib.request", "urllib3"}
# Each of Salt's entry points, with the interface that stands for it.
ENTRY_POINTS = {"ext_pillar": "external-pillar", "render": "renderer"}
MODULE_FILES = {Path("functions.py"), Path("grains.py"), Path("states.py")}
# The package of hostctl's own Python plugin, which is of all three kinds.
OWN_PLUGIN = "hostctl_py"
# Salt's modules load much faster as bytecode. Its other parts are rarely imported.
COMPILED = ("mako/", "salt/modules/", "salt/renderers/", "salt/states/", "salt/utils/", "saltext/")

APPLICATION = """\
import os
from hostctl import _snapshot
_snapshot.start(os.path.dirname(__file__), {compiled!r}, {in_c!r})
for package, names in {required!r}.items():
    _snapshot.require(package, names)
if {has_salt!r}:
    from hostctl import _salt
    _salt.install()
_snapshot.preload({preloaded!r})
from {exporter} import exports
globals().update(exports({main!r}))
_snapshot.finish()
"""


def parse(file: Path) -> ast.Module:
    try:
        return ast.parse(file.read_bytes(), file)
    except SyntaxError as error:
        sys.exit(f"{file}:{error.lineno}: {error.msg}")


def imported_names(tree: ast.Module) -> set[str]:
    names = set()
    for node in ast.walk(tree):
        if isinstance(node, ast.Import):
            names |= {alias.name for alias in node.names}
        elif isinstance(node, ast.ImportFrom) and node.module and not node.level:
            names |= {node.module, *(f"{node.module}.{alias.name}" for alias in node.names)}
        elif isinstance(node, ast.Attribute) and ast.unparse(node.value) == "hostctl":
            names.add(f"hostctl.{node.attr}")
    return names


def kind_of(trees: dict[Path, ast.Module]) -> tuple[str, str | None]:
    """The interface that a third party's plugin exports, and the file of its entry point."""
    found = [
        (ENTRY_POINTS[node.name], str(file))
        for file, tree in trees.items()
        for node in tree.body
        if isinstance(node, ast.FunctionDef) and node.name in ENTRY_POINTS and len(file.parts) == 1
    ]
    found = [each for each in found if each[0] == "external-pillar"] or found
    if MODULE_FILES & trees.keys() and all(Path(file) in MODULE_FILES for _, file in found):
        return "module", None
    if len(found) != 1:
        sys.exit(
            "the folder must have a states.py, a functions.py or a grains.py, or else exactly one "
            ".py file that defines ext_pillar or render"
        )
    return found[0]


def stage(folder: Path, extras: list[str], staging: Path, scratch: Path) -> None:
    files = [file.relative_to(folder) for file in sorted(folder.rglob("*.py"))]
    files = [
        each for each in files if each.parts[0] not in ("tests", "venv") and each.parts[0][0] != "."
    ]
    trees = {file: parse(folder / file) for file in files}
    imports = set[str]().union(*map(imported_names, trees.values()))
    tops, is_own = {name.partition(".")[0] for name in imports}, (folder / OWN_PLUGIN).is_dir()
    has_salt, library = is_own or "salt" in tops, staging / "site-packages"
    interface, main = ("module", None) if is_own else kind_of(trees)

    if (folder / "requirements.txt").exists():
        extras = [*extras, f"--requirement={folder}/requirements.txt"]
    if "yaml" in tops and not has_salt:
        extras = [packages.pinned()["pyyaml"], *extras]
    packages.install(library, extras, has_salt, scratch)
    in_c = packages.strip_c(library)
    for file in files:
        copy = (library if is_own else staging / "plugin") / file
        copy.parent.mkdir(parents=True, exist_ok=True)
        shutil.copyfile(folder / file, copy)
    shutil.copytree(SDK / "hostctl", staging / "hostctl")

    named = set(map(packages.name_of, extras)) | {
        name for name, own in in_c.items() if tops & set(own)
    }
    standard = {
        name for name in imports if name.partition(".")[0] in (*sys.stdlib_module_names, "yaml")
    }
    application = APPLICATION.format(
        compiled=COMPILED if is_own else (),
        in_c=sorted({top for own in in_c.values() for top in own}),
        required={name: own for name, own in in_c.items() if name in named},
        has_salt=has_salt,
        preloaded=sorted(standard | {name for name in imports if name.startswith("hostctl.")}),
        exporter=OWN_PLUGIN if is_own else "hostctl._plugin",
        main=main,
    )
    (staging / "hostctl_application.py").write_text(application)

    imports |= {"hostctl.http"} if is_own or imports & WEB_CLIENTS else set()
    used = ["builtins", "files", "functions", "minion", "services", "system"]
    used += [name for name in CAPABILITIES if f"hostctl.{name}" in imports]
    exported = [interface, *ENTRY_POINTS.values()] if is_own else [interface]
    items = [f"import {name};" for name in used] + [f"export {name};" for name in exported]
    contract = (SDK.parent / "wit" / "plugin.wit").read_text()
    (scratch / "world.wit").write_text(f"{contract}\nworld built {{ {' '.join(items)} }}\n")


def componentize(staging: Path, scratch: Path, output: str) -> None:
    # componentize-py would otherwise take in the packages of the Python that runs it.
    (scratch / "empty/lib/python3/site-packages").mkdir(parents=True)
    tool = [str(Path(sys.executable).with_name("componentize-py")), "--quiet"]
    tool += ["--wit-path", f"{scratch}/world.wit", "--world", "built", "componentize"]
    tool += ["--python-path", str(staging), "--output", output, "hostctl_application"]
    packages.run(tool, {**os.environ, "RUST_BACKTRACE": "0", "VIRTUAL_ENV": str(scratch / "empty")})


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--with", dest="extras", action="append", default=[], metavar="PACKAGE")
    parser.add_argument("folder", type=Path)
    parser.add_argument("output")
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as staging, tempfile.TemporaryDirectory() as scratch:
        stage(options.folder, options.extras, Path(staging), Path(scratch))
        componentize(Path(staging), Path(scratch), options.output)


if __name__ == "__main__":
    main()
