"""The `py` renderer, and what the tree's renderers and Salt's need around them."""

import functools
import io
import types
from typing import Any

from hostctl import Error, _call, _errors, _host, _loader, _tables
from hostctl._imports import adapts
from hostctl._loader import Function
from wit_world.imports import builtins

from . import places, registries


def run_python(source: Any, /, saltenv: str = "base", sls: str = "", **given: Any) -> Any:
    text = source.read()
    context = {name: each for name, each in given.items() if name not in ("argline", "renderers")}
    names: dict[str, Any] = {"__name__": "template", "__env__": saltenv, "__sls__": sls}
    names |= {"__salt__": registries.functions, "salt": registries.functions}
    names |= {"__opts__": _tables.options, "opts": _tables.options}
    for name, table in _loader.tables_for(text, _tables.TABLES).items():
        names |= {name: table, f"__{name}__": table}
    names |= _call.context | context
    places.own_files("_utils")
    exec(compile(text, _errors.INPUT, "exec"), names)
    if not callable(names.get("run")):
        raise Error("a Python file must define run()")
    return names["run"]()


def run_in_host(name: str, data: Any, /, saltenv: str = "base", sls: str = "", **given: Any) -> Any:
    text = data.read() if hasattr(data, "read") else data
    if not isinstance(text, str):
        _call.refuse(f"can give only text to the renderer '{name}'")
    pipeline, context = f"{name} {given.pop('argline', '')}", given.pop("context", None) or {}
    context = _call.context | given | context | {"saltenv": saltenv, "sls": sls}
    context.pop("renderers", None)
    # The host would follow a `#!` line, which has led here already.
    is_hidden = text.startswith("#!") and not text.startswith("#!/")
    output = _host.render(pipeline, saltenv, f"# {text[2:]}" if is_hidden else text, context)
    if isinstance(output, str):
        return io.StringIO(f"#!{output[2:]}" if is_hidden and output.startswith("# ") else output)
    return output


class Renderers:
    """The `renderers` that Salt gives to each renderer."""

    def get(self, name: str) -> Function | None:
        if own := registries.renderers.own.find(f"{name}.render"):
            return own
        if name == "py":
            return run_python
        if _host.ask(builtins.claims, builtins.Kind.RENDERER, name):
            return functools.partial(run_in_host, name)
        return registries.renderers.from_salt(f"{name}.render")

    def __getitem__(self, name: str) -> Function:
        if found := self.get(name):
            return found
        raise KeyError(name)

    def __contains__(self, name: str) -> bool:
        return self.get(name) is not None


renderers = _loader.variables["__renderers__"] = Renderers()


def requested() -> Function:
    name = _call.settings["renderer"]
    if name == "py":
        return run_python
    return functools.partial(
        renderers[name], renderers=renderers, tmplpath=_call.context.get("tplpath")
    )


@adapts("salt/renderers/pyobjects")
def adapt_pyobjects(pyobjects: Any) -> None:
    # Salt would load every state module, to make a class for each. Their names are enough.
    def list_states() -> None:
        names = [*places.salt_index("states"), *places.tree_index("_states", places.roots())]
        _tables.context["pyobjects_states"] = dict.fromkeys(filter(str.isidentifier, names), ())

    factory = pyobjects.StateFactory
    pyobjects.StateFactory = lambda module, valid_funcs: factory(module)
    pyobjects.load_states = list_states


class Included:
    """What pydsl's `include` gives. In Salt it has the other file's variables."""

    def __getattr__(self, name: str) -> Any:
        _call.refuse(f"cannot read '{name}' from an included pydsl file")


@adapts("salt/utils/pydsl")
def adapt_pydsl(pydsl: Any) -> None:
    # pydsl keeps its work in the running highstate, and here each file is rendered by itself.
    active = types.SimpleNamespace(
        building_highstate={}, _pydsl_all_decls={}, _pydsl_render_stack=[]
    )
    pydsl.HighState = types.SimpleNamespace(get_active=lambda: active)
    include_later, to_highstate = pydsl.Sls.include, pydsl.Sls.to_highstate

    def include(self: Any, *names: str, **keywords: Any) -> Any:
        include_later(self, *names, **{**keywords, "delayed": True})
        return Included() if len(names) == 1 else [Included() for _ in names]

    pydsl.Sls.include = include
    pydsl.Sls.to_highstate = lambda self, module: to_highstate(self, module.__name__)
