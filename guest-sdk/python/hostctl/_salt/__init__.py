"""Fits the real `salt` package to the sandbox, and to hostctl's loader."""

import copy
import importlib
import sys
import types
from typing import Any

from .. import Error, _call, _errors, _host, _loader, _snapshot, _tables
from .._imports import adapts
from . import commands, files, web

# Most modules import these, which takes longer than their own work.
COMMON = """
    jinja2 msgpack requests yaml salt.config salt.fileclient salt.loader salt.payload
    salt.serializers.json salt.serializers.yaml salt.state salt.template salt.utils.args
    salt.utils.atomicfile salt.utils.data salt.utils.decorators.path salt.utils.dictdiffer
    salt.utils.dictupdate salt.utils.files salt.utils.functools salt.utils.hashutils salt.utils.http
    salt.utils.itertools salt.utils.json salt.utils.network salt.utils.odict salt.utils.path
    salt.utils.pkg salt.utils.platform salt.utils.stringutils salt.utils.systemd
    salt.utils.templates salt.utils.timed_subprocess salt.utils.url salt.utils.user
    salt.utils.versions salt.utils.vt salt.utils.yaml
"""


def without_daemons(what: str) -> Any:
    return lambda *_, **__: _call.refuse(f"has no {what}, which needs Salt's daemons")


class RunningLoader:
    """What `salt.loader.dunder` reads its variables from."""

    pack_self = parent_loader = None

    @property
    def pack(self) -> dict[str, Any]:
        tables = {f"__{name}__": each.value() for name, each in _tables.TABLES.items()}
        return _loader.variables | tables | {"__context__": _tables.context.value()}


@adapts("salt/loader/__init__")
def adapt_loader(loader: Any) -> None:
    for function, name in (
        ("minion_mods", "__salt__"),
        ("serializers", "__serializers__"),
        ("states", "__states__"),
        ("utils", "__utils__"),
        ("render", "__renderers__"),
    ):
        setattr(loader, function, lambda *_, name=name, **__: _loader.variables.get(name, {}))
    loader.grains = lambda *_, **__: copy.deepcopy(_tables.grains.value())


@adapts("salt/client/__init__")
def adapt_client(client: Any) -> None:
    class Caller:
        def __init__(self, *_: object, **__: object) -> None:
            self.opts = _tables.options
            self.sminion = types.SimpleNamespace(functions=_loader.variables["__salt__"])

        def cmd(self, fun: str, *arguments: object, **keywords: object) -> Any:
            return self.sminion.functions[fun](*arguments, **keywords)

        function = cmd

    client.Caller = Caller
    client.LocalClient.__init__ = without_daemons("LocalClient")


@adapts("salt/runner")
def adapt_runner(runner: Any) -> None:
    runner.RunnerClient.__init__ = without_daemons("RunnerClient")


@adapts("salt/channel/client", "salt/utils/channel")
def adapt_channels(channels: Any) -> None:
    for name in ("ReqChannel", "AsyncReqChannel"):
        if hasattr(channels, name):
            getattr(channels, name).factory = without_daemons("channel to a master")


@adapts("salt/utils/event")
def adapt_events(event: Any) -> None:
    event.SaltEvent.__init__ = without_daemons("event bus")


@adapts("salt/utils/network")
def adapt_network(network: Any) -> None:
    # It tells the C library to read resolv.conf again, and names are resolved on the machine.
    network.refresh_dns = lambda: None


@adapts("pymysql/connections")
def adapt_mysql(connections: Any) -> None:
    # It would otherwise try TLS wherever a server offers it.
    connections.SSL_ENABLED = False


def install() -> None:
    # It loads OpenSSL, to sign what goes to a master.
    sys.modules["salt.utils.rsax931"] = types.ModuleType("salt.utils.rsax931")
    salt: Any = importlib.import_module("salt")
    sys.meta_path[:] = [each for each in sys.meta_path if hasattr(each, "find_spec")]
    for name in COMMON.split():
        # Salt 3006 has some that later ones lack, and the other way round.
        _snapshot.preload([name]) if name.startswith("salt.utils") else importlib.import_module(
            name
        )

    _host.error_class = type(
        "CommandExecutionError", (Error, salt.exceptions.CommandExecutionError), {}
    )
    _errors.safe_to_quote += (salt.exceptions.SaltException,)
    _loader.finishers.append(salt.utils.decorators.Depends.enforce_dependencies)
    _loader.variables["__file_client__"] = files.client(_tables.options)
    defaults = copy.deepcopy(dict(salt.config.DEFAULT_MINION_OPTS))
    _tables.options.update(
        {key: each for key, each in defaults.items() if key not in ("user", *_tables.TABLES)}
    )
    _tables.options.update(file_client="local", __role="minion")
    context = importlib.import_module("salt.loader.context")
    context.NamedLoaderContext.register(_tables.Table)
    _call.preparations.append(lambda: context.loader_ctxvar.set(RunningLoader()))


__all__ = ["commands", "install", "web"]
