"""Fetches a plugin's libraries with pip, and takes out their parts in C."""

import importlib.metadata
import re
import shutil
import subprocess
import sys
import zipfile
from pathlib import Path

PINNED = Path(__file__).with_name("salt-requirements.txt")
# The parts of Salt that serve its daemons' other roles, and that no module imports.
UNUSED = ("bin", "salt/cloud/clouds", "salt/cloud/deploy", "salt/ext/vsan")


def run(command: list[str], environment: dict[str, str] | None = None) -> None:
    if status := subprocess.run(command, check=False, env=environment).returncode:
        sys.exit(status)


def name_of(requirement: str) -> str:
    return re.sub(r"[-_.]+", "-", re.split(r"[^-\w.]", requirement.strip())[0]).lower()


def pinned() -> dict[str, str]:
    lines = [line for line in PINNED.read_text().splitlines() if not line.startswith("#")]
    return {name_of(line): line for line in lines}


def pip_install(target: Path, *arguments: str) -> None:
    pip = [sys.executable, "-I", "-m", "pip", "install", "--quiet", "--disable-pip-version-check"]
    run([*pip, "--no-compile", "--root-user-action=ignore", f"--target={target}", *arguments])


def placeholder(folder: Path, version: str) -> Path:
    """An empty Salt of this version. pip takes it for the Salt that an extension needs, and so
    leaves out the libraries of Salt's daemons."""
    wheel, about = folder / f"salt-{version}-py3-none-any.whl", f"salt-{version}.dist-info"
    with zipfile.ZipFile(wheel, "w") as archive:
        archive.writestr(
            f"{about}/METADATA", f"Metadata-Version: 2.1\nName: salt\nVersion: {version}\n"
        )
        archive.writestr(f"{about}/WHEEL", "Wheel-Version: 1.0\nRoot-Is-Purelib: true\n")
        archive.writestr(f"{about}/RECORD", "")
    return wheel


def install(target: Path, wanted: list[str], has_salt: bool, scratch: Path) -> None:
    """`wanted` are pip's arguments. Salt brings its libraries, unless they are among them."""
    target.mkdir()
    if has_salt:
        chosen = pinned() | {name_of(each) or each: each for each in wanted}
        chosen |= {each: each for each in wanted if each.startswith("-")}
        pip_install(scratch / "salt", "--no-deps", "--", chosen.pop("salt"))
        (salt,) = importlib.metadata.distributions(path=[str(scratch / "salt")])
        wanted = [str(placeholder(scratch, salt.version)), *dict.fromkeys(chosen.values())]
    if wanted:
        pip_install(target, *wanted)
    if has_salt:
        shutil.copytree(scratch / "salt", target, dirs_exist_ok=True)
    for unused in UNUSED:
        shutil.rmtree(target / unused, ignore_errors=True)


def strip_c(target: Path) -> dict[str, list[str]]:
    """Removes the compiled files. Gives each package that had some, with its top-level modules."""
    found = {}
    for package in importlib.metadata.distributions(path=[str(target)]):
        files = [target / file for file in package.files or () if (target / file).is_file()]
        if compiled := [file for file in files if re.search(r"\.(so|dylib)(\.|$)", file.name)]:
            tops = {file.relative_to(target).parts[0].partition(".")[0] for file in compiled}
            found[name_of(package.name)] = sorted(top for top in tops if top.isidentifier())
            for file in compiled:
                file.unlink()
    return found
