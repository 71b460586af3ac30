"""Prepares the interpreter while the plugin is built. The component is a snapshot of it.

A component has no files, so the library is packed into memory here, and imported from there.
"""

import contextlib
import gc
import importlib
import importlib.util
import linecache
import marshal
import os
import sys
import sysconfig
import warnings
import zlib
from collections.abc import Iterable

from . import _call, _errors, _imports, _linux, _mounts

LEFT_OUT = ("__pycache__", "ensurepip", "idlelib", "pydoc_data", "test", "tkinter", "turtledemo")
# Nearly all code imports these, and the standard library imports the codecs when it needs them.
COMMON = """
    _strptime base64 collections.abc copy datetime encodings.ascii encodings.idna encodings.latin_1
    encodings.unicode_escape encodings.utf_16 encodings.utf_8_sig fnmatch glob hashlib ipaddress
    json pathlib platform shlex shutil socket string subprocess tempfile textwrap traceback uuid
"""


# The source of each file that is kept as bytecode, until the build ends.
sources: dict[str, bytes] = {}


def pack(folder: str, top: str, compiled: tuple[str, ...] = ()) -> dict[str, bytes]:
    """A folder's files. Python under the `compiled` paths is kept as bytecode, to load faster."""
    kept = {}
    for parent, folders, names in os.walk(folder):
        folders[:] = [name for name in folders if name not in LEFT_OUT]
        for name in names:
            path = os.path.relpath(f"{parent}/{name}", folder)
            with open(f"{parent}/{name}", "rb") as file:
                content = file.read()
            if name.endswith(".py") and path.startswith(compiled):
                with contextlib.suppress(SyntaxError):
                    code = marshal.dumps(compile(content, f"{top}/{path}", "exec"))
                    sources[f"{top}/{path}c"] = content
                    path, content = f"{path}c", importlib.util.MAGIC_NUMBER + bytes(12) + code
            kept[path] = zlib.compress(content, 3)
    return kept


def start(staging: str, compiled: tuple[str, ...], in_c: Iterable[str]) -> None:
    """Mounts the library from the build's folders, and puts Linux in the place of WASI."""
    warnings.simplefilter("ignore")
    # Its data is found by the name of the platform, which is about to change.
    sysconfig.get_config_vars()
    standard: dict[str, bytes] = {}
    for folder in reversed([each for each in sys.path if os.path.isdir(each) and each != staging]):
        standard |= pack(folder, _mounts.STANDARD)
    packages = pack(f"{staging}/site-packages", _mounts.PACKAGES, compiled)
    packages |= {f"hostctl/{path}": each for path, each in pack(f"{staging}/hostctl", "").items()}
    _mounts.mounts[_mounts.STANDARD] = _mounts.Archive(standard)
    _mounts.mounts[_mounts.PACKAGES] = _mounts.Archive(packages)
    _mounts.mounts[_mounts.PLUGIN] = _mounts.Archive(pack(f"{staging}/plugin", _mounts.PLUGIN))
    _imports.needs_c.update(in_c)
    _imports.install()
    _linux.install()
    for name, module in sys.modules.items():
        if "__path__" in getattr(module, "__dict__", ()):
            top = _mounts.PACKAGES if name.startswith("hostctl") else _mounts.STANDARD
            module.__path__ = [f"{top}/{name.replace('.', '/')}"]
    # A plugin's own file may have the name of a standard module.
    sys.path[:] = [_mounts.STANDARD, _mounts.PACKAGES, _mounts.PLUGIN]
    sys.path_importer_cache.clear()
    del sys.path_hooks[:-1]
    sys.dont_write_bytecode = True
    # Tracebacks and warnings would look for source files on the machine.
    vars(linecache).update(updatecache=lambda *_, **__: [], checkcache=lambda *_: None)
    _linux.runtime.install()
    preload(COMMON.split())


def preload(names: Iterable[str]) -> None:
    """Imports what would otherwise be imported in each instance. A name may be a function's."""
    for name in names:
        with contextlib.suppress(ImportError):
            importlib.import_module(name)


def require(package: str, names: Iterable[str]) -> None:
    """Ends the build if a package with parts in C has no way to work without them."""
    before = set(sys.modules)
    for name in names:
        try:
            importlib.import_module(name)
        except ImportError as error:
            sys.exit(f"the package {package} needs C, which the sandbox cannot run ({error})")
    # They have seen no machine, so each instance imports them afresh.
    for name in set(sys.modules) - before:
        del sys.modules[name]


def finish() -> None:
    sources.clear()
    _errors.collect_log()
    _linux.forget_machine()
    # The runtime empties it as an instance starts.
    _call.preparations.append(lambda: vars(sys).update(argv=["hostctl"]))
    gc.collect()
    # A collection would write to every page of the snapshot, and so copy it.
    gc.freeze()
