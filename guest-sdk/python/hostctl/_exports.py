"""The contract's three kinds of plugin. A subclass says where its code is."""

import contextlib
import copy
import io
from collections.abc import Callable, Iterator
from typing import Any

from componentize_py_types import Err
from wit_world.imports import builtins, types

from . import _call, _errors, _host, _imports, _loader, _mounts, _states, _tables
from ._loader import Function, Loader


class Absent(Exception):
    """Ends a call with the export's error for a function that is not there."""


@contextlib.contextmanager
def answering(
    settings: Any, context: dict[str, Any], fail: Callable[[Any], object] = lambda own: own
) -> Iterator[None]:
    """One call from the host. `fail` makes the export's error from a diagnostic."""
    _call.begin(_host.unpack(settings), context)
    try:
        yield
    except Absent as absent:
        if not _call.refusals:
            raise Err(absent.args[0]) from None
    except BaseException as error:
        # What follows a refusal that was caught is only its consequence.
        raise Err(fail(_errors.explain(next(iter(_call.refusals), error)))) from None
    if _call.refusals:
        raise Err(fail(_errors.explain(_call.refusals[0])))


def rendered(output: object) -> Any:
    output = output.getvalue() if isinstance(output, io.StringIO) else output
    if isinstance(output, str):
        document = types.Document_Text(str.encode(output).decode())
    else:
        document = types.Document_Structured(_host.pack(output))
    return types.Rendered(document, list(_call.warnings), [], [], None)


class Renderer:
    def renderer(self) -> Function:
        """Salt's `render` function."""
        raise NotImplementedError

    def render(self, request: Any) -> Any:
        data, context = _host.content(request.input), _host.unpack(request.context)
        keywords = dict(context, argline=request.arguments) if request.arguments else dict(context)
        where = keywords.pop("saltenv", "base"), keywords.pop("sls", "")
        data = io.StringIO(data) if isinstance(data, str) else data
        with answering(request.settings, context):
            result = rendered(self.renderer()(data, *where, **keywords))
        return result


def with_changes(before: dict[Any, Any], after: dict[Any, Any], output: Any) -> Any:
    """Salt keeps what a source does to the pillar that it is given. Here that joins its output."""
    if after == before:
        return output
    if _tables.merged(before, after) != after or _tables.options.get("pillar_merge_lists"):
        _call.refuse("cannot take keys out of the pillar, or change it under pillar_merge_lists")
    changed = {key: value for key, value in after.items() if (key, value) not in before.items()}
    return _tables.merged(changed, output or {})


class ExternalPillar:
    def source(self) -> Function:
        """Salt's `ext_pillar` function."""
        raise NotImplementedError

    def compile(self, request: Any) -> Any:
        config = _host.unpack(request.config)
        keywords = config if isinstance(config, dict) else {}
        arguments = config if isinstance(config, list) else [] if config is keywords else [config]
        with answering(request.settings, {}):
            # What the source is granted is where its config says, for code that opens it by name.
            for directory in _call.settings.get("directories", ()):
                if directory.startswith("/"):
                    _mounts.mounts[directory.rstrip("/")] = _mounts.Environment(directory)
            pillar = _tables.pillar.value()
            before = copy.deepcopy(pillar)
            output = self.source()(request.minion_id, pillar, *arguments, **keywords)
            result = rendered(with_changes(before, pillar, output))
        return result


class Module:
    def __init__(self) -> None:
        # Only a plugin that exports the interface has these bindings.
        from wit_world.exports import module

        self.api = module

    def loader(self, kind: Any) -> Loader:
        """Where this call is to look for a function of this kind."""
        raise NotImplementedError

    def custom_grains(self) -> dict[Any, Any] | None:
        raise NotImplementedError

    def find(self, request: Any) -> tuple[Loader, Function]:
        loader, name = self.loader(request.kind), request.name
        name += ".render" if request.kind == builtins.Kind.RENDERER else ""
        function = loader.find(name)
        if not function and _call.settings.get("is_early"):
            function = loader.find_pending(name)
        if not function:
            raise Absent(self.api.Failure_Absent(loader.reason(name)))
        return loader, function

    def reply(self, value: object, is_lenient: bool = False) -> Any:
        status = _tables.context.pop("retcode", 0)
        status = status if isinstance(status, int) and abs(status) < 256 else 1
        return self.api.Reply(_host.pack(value, is_lenient), int(status), list(_call.warnings))

    def describe(self, request: Any) -> Any:
        with answering(request.settings, {}, self.api.Failure_Failed):
            (loader, function), reacts = self.find(request), False
            if request.kind == builtins.Kind.STATE:
                watch = f"{request.name.partition('.')[0]}.mod_watch"
                reacts = bool(loader.find(watch) or loader.find_pending(watch))
                if keywords := _host.unpack(request.keywords):
                    _states.check_arguments(function, keywords, _states.WITHHELD_AT_FIRST)
                    _imports.check_imports(function)
            description = self.api.Description(list(_states.parameters_of(function)[0]), reacts)
        return description

    def call(self, request: Any) -> Any:
        keywords = _host.unpack(request.keywords)
        with answering(request.settings, {}, self.api.Failure_Failed):
            _call.function = request.name
            if request.kind == builtins.Kind.STATE:
                _loader.set_for_states(_states.variables())
                loader, function = self.find(request)
                reply = self.reply(_states.call(loader, request.name, function, keywords), True)
            else:
                function = self.find(request)[1]
                reply = self.reply(function(*_host.unpack(request.arguments), **keywords))
        return reply

    def grains(self, settings: Any) -> Any:
        with answering(settings, {}, self.api.Failure_Failed):
            if (found := self.custom_grains()) is None:
                raise Absent(self.api.Failure_Absent(None))
            reply = self.reply(found)
        return reply
