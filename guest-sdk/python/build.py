"""Makes a component of a Python module. `hostctl plugin build` runs this with its own tools.

The component is a snapshot of an interpreter with no files, so all that it will ever import is
imported while it is built.
"""

import argparse
import ast
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

import yaml

SDK = Path(__file__).parent
CAPABILITIES = ("commands", "decryption", "http", "secrets", "sql")
# Each of Salt's entry points, with the interface and the class that stand for it.
EXPORTS = {"ext_pillar": ("external-pillar", "ExternalPillar"), "render": ("renderer", "Renderer")}
# The standard library imports these only when they are first needed.
LAZY_IMPORTS = {
    "_strptime",
    "encodings.ascii",
    "encodings.idna",
    "encodings.latin_1",
    "encodings.utf_8_sig",
    "encodings.utf_16",
    "encodings.unicode_escape",
}

APPLICATION = """\
import contextlib, importlib
from hostctl import _machine, _plugin, _salt
_machine.install()
_salt.install()
import hostctl_plugin
for name in {imports!r}:
    with contextlib.suppress(ImportError):
        importlib.import_module(name)
class Made(_plugin.Plugin):
    module, source, files = hostctl_plugin, {source!r}, {files!r}
{export} = getattr(hostctl_plugin, "HostctlExport", Made)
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


def entry_point(trees: dict[Path, ast.Module]) -> tuple[Path, str]:
    found = [
        (file, node.name)
        for file, tree in trees.items()
        for node in tree.body
        if isinstance(node, ast.FunctionDef) and node.name in EXPORTS and len(file.parts) == 1
    ]
    found = [each for each in found if each[1] == "ext_pillar"] or found
    if len(found) != 1:
        sys.exit("exactly one of the folder's .py files must define ext_pillar or render")
    return found[0]


def stage(folder: Path, staging: Path) -> None:
    files = [file.relative_to(folder) for file in sorted(folder.rglob("*.py"))]
    files = [
        file for file in files if file.parts[0] not in ("tests", "venv") and file.parts[0][0] != "."
    ]
    trees = {file: parse(folder / file) for file in files}
    main, function = entry_point(trees)
    # Its own name might be that of a standard module.
    staged = {"hostctl_plugin.py" if file == main else str(file): str(file) for file in files}
    for name, original in staged.items():
        (staging / name).parent.mkdir(parents=True, exist_ok=True)
        shutil.copyfile(folder / original, staging / name)
    shutil.copytree(SDK / "hostctl", staging / "hostctl")
    shutil.copytree(
        Path(yaml.__file__).parent,
        staging / "yaml",
        ignore=shutil.ignore_patterns("*.so", "__pycache__"),
    )
    if (folder / "requirements.txt").exists():
        pip = [sys.executable, "-m", "pip", "install", "--quiet", "--disable-pip-version-check"]
        run(
            [
                *pip,
                "--no-compile",
                f"--target={staging}",
                f"--requirement={folder}/requirements.txt",
            ]
        )

    imports = LAZY_IMPORTS.union(*map(imported_names, trees.values()))
    interface, export = EXPORTS[function]
    source = ast.unparse(trees[main])
    application = APPLICATION.format(
        imports=sorted(imports), source=source, files=staged, export=export
    )
    (staging / "hostctl_application.py").write_text(application)
    used = [
        "files",
        "functions",
        "minion",
        "services",
        *(name for name in CAPABILITIES if f"hostctl.{name}" in imports),
    ]
    items = [f"import {name};" for name in used] + [f"export {interface};"]
    contract = (SDK.parent / "wit" / "plugin.wit").read_text()
    (staging / "world.wit").write_text(f"{contract}\nworld built {{ {' '.join(items)} }}\n")


def run(command: list[str]) -> None:
    if status := subprocess.run(command, check=False).returncode:
        sys.exit(status)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("output")
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as staging:
        stage(options.folder, Path(staging))
        tool = [str(Path(sys.executable).with_name("componentize-py")), "--quiet"]
        tool += ["--wit-path", f"{staging}/world.wit", "--world", "built", "componentize"]
        run([*tool, "--python-path", staging, "--output", options.output, "hostctl_application"])


if __name__ == "__main__":
    main()
