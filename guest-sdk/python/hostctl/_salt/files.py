"""Salt's file client, with the render's own root behind `salt://`."""

import functools
import importlib
import os
import shutil
from typing import Any

from .. import _call, _mounts
from .._imports import adapts


class RootClient:
    """Goes over Salt's base class, which does the rest with these."""

    opts: Any
    _cache_loc: Any
    auth = None

    def source(self, url: str, saltenv: str) -> tuple[str, str, str | None]:
        """A URL's path and environment, and where the file is, if there is one."""
        path, named = importlib.import_module("salt.utils.url").parse(url)
        environment = named or saltenv or "base"
        file = f"{_mounts.tree(environment)}/{path}"
        if ".." not in path.split("/") and os.path.isfile(file):
            return path, environment, file
        if _call.settings.get("root") != "state":
            _call.refuse(f"finds no {url}, and this render sees only its own root")
        return path, environment, None

    def get_file(
        self,
        path: str,
        dest: str = "",
        makedirs: bool = False,
        saltenv: str = "base",
        gzip: object = None,
        cachedir: str | None = None,
    ) -> str | bool:
        path, environment, file = self.source(path, saltenv)
        if file is None:
            return False
        if not dest:
            # A render reads the file where it is, unless its caller wants a path on the machine.
            if not _call.is_run() and not _call.function.startswith("cp.cache"):
                return file
            with self._cache_loc(path, environment, cachedir=cachedir) as cached:
                return str(shutil.copyfile(file, cached))
        if not os.path.isdir(os.path.dirname(dest)):
            if not makedirs:
                return False
            os.makedirs(os.path.dirname(dest))
        return str(shutil.copyfile(file, dest))

    def listed(self, saltenv: str, prefix: str, kind: str) -> list[str]:
        entries = _mounts.Environment(saltenv or "base").entries(prefix.strip("/"))
        return [path for path, own in entries.items() if kind in own]

    def file_list(self, saltenv: str = "base", prefix: str = "") -> list[str]:
        return self.listed(saltenv, prefix, "FILE")

    def dir_list(self, saltenv: str = "base", prefix: str = "") -> list[str]:
        return self.listed(saltenv, prefix, "FOLDER")

    def file_list_emptydirs(self, saltenv: str = "base", prefix: str = "") -> list[str]:
        parents = set(map(os.path.dirname, self.listed(saltenv, prefix, "")))
        return [folder for folder in self.dir_list(saltenv, prefix) if folder not in parents]

    def symlink_list(self, saltenv: str = "base", prefix: str = "") -> dict[str, str]:
        """A link within the root is followed."""
        return {}

    def hash_file(self, path: str, saltenv: str = "base") -> Any:
        file = self.source(path, saltenv)[2] if path.startswith("salt://") else path
        if not file or not os.path.isfile(file):
            return {}
        kind = self.opts.get("hash_type", "sha256")
        digest = importlib.import_module("salt.utils.hashutils").get_hash(file, form=kind)
        return {"hsum": digest, "hash_type": kind}

    def hash_and_stat_file(self, path: str, saltenv: str = "base") -> tuple[Any, Any]:
        return self.hash_file(path, saltenv), self.stat_of(path)

    def stat_of(self, path: str) -> list[Any] | None:
        if path.startswith("salt://"):
            if (
                _call.settings.get("low", {}).get("mode") == "keep"
                or _call.function == "cp.stat_file"
            ):
                _call.refuse("cannot see the mode of a file in the root")
            return None
        return list(os.stat(path)) if os.path.exists(path) else None

    def envs(self) -> list[str]:
        return list(self.opts["file_roots"])

    def destroy(self, *_: object) -> None:
        """Nothing is open."""

    def value(self) -> "RootClient":
        return self

    __enter__, __exit__ = value, destroy


@functools.cache
def client_class() -> type:
    return type("RootClient", (RootClient, importlib.import_module("salt.fileclient").Client), {})


def client(opts: Any, *_: object, **__: object) -> Any:
    return client_class()(opts)


@adapts("salt/fileclient")
def adapt_client(fileclient: Any) -> None:
    fileclient.get_file_client = client


@adapts("salt/utils/jinja")
def adapt_jinja(jinja: Any) -> None:
    start = jinja.SaltCacheLoader.__init__

    def search_the_root(self: Any, *arguments: Any, **keywords: Any) -> None:
        start(self, *arguments, **keywords)
        self.searchpath = [_mounts.tree(self.saltenv)]

    jinja.SaltCacheLoader.__init__ = search_the_root


@adapts("salt/utils/mako")
def adapt_mako(mako: Any) -> None:
    if not mako.HAS_MAKO:
        return
    start = mako.SaltMakoTemplateLookup.__init__

    def search_the_root(self: Any, opts: Any, saltenv: str = "base", **keywords: Any) -> None:
        roots = {"file_client": "local", "file_roots": {saltenv: [_mounts.tree(saltenv)]}}
        start(self, {**opts, **roots}, saltenv, **keywords)

    mako.SaltMakoTemplateLookup.__init__ = search_the_root
