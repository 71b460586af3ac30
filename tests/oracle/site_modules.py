"""Counts which custom modules of some sites load under Salt, and which of those load in hostctl.

Loading a module runs its code as this user, so run this in a container.
"""

import argparse
import collections
import json
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path
from typing import Any

FOLDERS = ("grains", "modules", "pillar", "renderers", "runners", "states", "utils")


def gather(site: Path, root: Path) -> bool:
    """Copies a site's Python into one state root, wherever the site keeps it."""
    found = [folder for name in FOLDERS for folder in site.rglob(f"_{name}") if folder.is_dir()]
    for folder in found:
        shutil.copytree(
            folder, root / folder.name, dirs_exist_ok=True, ignore_dangling_symlinks=True
        )
    return bool(found)


def under_salt(scratch: Path) -> dict[str, bool]:
    import salt.config
    import salt.loader

    for name in FOLDERS:
        if (scratch / f"states/_{name}").is_dir():
            shutil.copytree(scratch / f"states/_{name}", scratch / "synced" / name)
    opts = salt.config.minion_config(str(scratch / "minion"))
    opts["grains"] = salt.loader.grains(opts)
    opts.update(
        extension_modules=str(scratch / "synced"), utils_dirs=[str(scratch / "synced/utils")]
    )
    utils = salt.loader.utils(opts)
    functions = salt.loader.minion_mods(opts, utils=utils)
    loaders: dict[str, Any] = {
        "grains": salt.loader.grain_funcs(opts),
        "modules": functions,
        "pillar": salt.loader.pillars(opts, functions)._dict,
        "renderers": salt.loader.render(opts, functions)._dict,
        "runners": salt.loader.runner(opts, utils=utils),
        "states": salt.loader.states(opts, functions, utils, salt.loader.serializers(opts)),
        "utils": utils,
    }
    return {
        f"_{name}/{stem}": bool(loader._load_module(stem))
        for name, loader in loaders.items()
        for stem, (file, *_) in list(loader.file_mapping.items())
        if file.startswith(str(scratch))
    }


def printed(command: list[str]) -> Any:
    finished = subprocess.run(command, capture_output=True, text=True)
    if finished.returncode:
        sys.exit(f"{' '.join(command)} failed: {finished.stderr}")
    return json.loads(
        finished.stdout.splitlines()[-1] if command[0] == sys.executable else finished.stdout
    )


def compare(site: Path, hostctl: str, counts: collections.Counter[str]) -> None:
    with tempfile.TemporaryDirectory() as folder:
        scratch = Path(folder)
        if not gather(site, scratch / "states"):
            return
        config = {"id": "web1", "file_client": "local", "root_dir": f"{scratch}/root"}
        (scratch / "minion").write_text(
            json.dumps({**config, "file_roots": {"base": [f"{scratch}/states"]}})
        )
        in_salt = printed([sys.executable, __file__, "--salt", folder])
        # The grains are to be loaded, and not run.
        (scratch / "states/_modules").mkdir(exist_ok=True)
        if (scratch / "states/_grains").is_dir():
            (scratch / "states/_grains").rename(scratch / "states/_loaded_grains")
        shutil.copy(Path(__file__).with_name("census.py"), scratch / "states/_modules")
        reasons = printed([hostctl, "call", "-c", folder, "--out=json", "census.of_tree"])["local"]
    for name, loads in in_salt.items():
        reason = reasons.get(name, "it is not found")
        counts.update(
            {"modules": 1, "load under Salt": loads, "of those load here": loads and not reason}
        )
        if reason:
            print(f"{site.name} {name} ({'only here' if loads else 'under Salt too'}): {reason}")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("sites", type=Path, nargs="+")
    parser.add_argument("--hostctl", default="hostctl")
    parser.add_argument("--salt", action="store_true", help=argparse.SUPPRESS)
    options = parser.parse_args()
    if options.salt:
        print(f"\n{json.dumps(under_salt(options.sites[0]))}")
        return
    counts: collections.Counter[str] = collections.Counter()
    for site in options.sites:
        compare(site, options.hostctl, counts)
    print(", ".join(f"{count} {what}" for what, count in counts.items()))


if __name__ == "__main__":
    main()
