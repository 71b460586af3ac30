"""Settings that the shop keeps in a JSON file, which it also writes to itself."""

import json
import os

import salt.utils.atomicfile
import salt.utils.files


def present(name, value, path="/var/lib/shop/settings.json"):
    ret = {"name": name, "result": True, "changes": {}, "comment": f"{name} is already {value}"}
    settings = {}
    if os.path.exists(path):
        with salt.utils.files.fopen(path) as file:
            settings = json.load(file)
    if settings.get(name) == value:
        return ret
    ret["changes"] = {"old": settings.get(name), "new": value}
    if __opts__["test"]:
        return {**ret, "result": None, "comment": f"{name} would be set"}
    with salt.utils.atomicfile.atomic_open(path, "w") as file:
        json.dump({**settings, name: value}, file, sort_keys=True)
    __salt__["file.chown"](path, "shop", "shop")
    return {**ret, "comment": f"{name} was set"}
