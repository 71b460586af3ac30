"""Renders the same templates with Salt and with hostctl, on the site in tests/templates."""

import io
import json
import logging
import subprocess
import warnings
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from pathlib import Path

import salt.config
import salt.fileclient
import salt.loader
import salt.minion
import salt.state

SITE = Path(__file__).resolve().parents[1] / "templates" / "site"


@dataclass(frozen=True)
class Answer:
    text: str | None = None
    error: str = ""

    @staticmethod
    def of(compute: Callable[[], object]) -> "Answer":
        try:
            result = compute()
        except Exception as error:
            return Answer(error=str(error).split("\n")[0])
        return Answer(result if isinstance(result, str) else json.dumps(result, sort_keys=True))


class Engines:
    def __init__(self, scratch: Path) -> None:
        self.scratch = scratch
        settings = {
            "root_dir": str(scratch / "root"),
            "file_roots": {"base": [str(scratch / "states"), str(SITE / "states")]},
            "pillar_roots": {"base": [str(SITE / "pillar")]},
            "fileserver_list_cache_time": 0,
        }
        lines = "".join(f"{key}: {json.dumps(value)}\n" for key, value in settings.items())
        (scratch / "minion").write_text((SITE / "minion").read_text() + lines)
        (scratch / "states").mkdir()

        logging.disable(logging.CRITICAL)
        grains = json.loads((SITE / "grains.json").read_text())
        salt.loader.grains = lambda *_args, **_kwargs: grains
        self.minion = salt.minion.SMinion(salt.config.minion_config(str(scratch / "minion")))
        self.render = partial(
            self.minion.rend["jinja"],
            sls="t",
            tmplpath=str(scratch / "states" / "t.sls"),
            fileclient=salt.fileclient.get_file_client(self.minion.opts),
        )
        warnings.simplefilter("ignore")

    def salt_text(self, template: str) -> Answer:
        return Answer.of(lambda: self.render(io.StringIO(template + "\n")).read())

    def salt_lowstates(self, count: int) -> list[Answer]:
        """Of the files that `hostctl` wrote last."""
        compiler = salt.state.HighState(self.minion.opts)

        def lowstate(name: str) -> object:
            compiler.get_top = lambda **_kwargs: {"base": {"*": [name]}}
            compiler.iorder, compiler.building_highstate = 10000, {}
            chunks = compiler.compile_low_chunks()
            if any(isinstance(chunk, str) for chunk in chunks):
                raise ValueError(chunks)
            return chunks

        return [Answer.of(partial(lowstate, f"t{index}")) for index in range(count)]

    def hostctl(self, templates: list[str], render_each: Path, stage: str) -> list[Answer]:
        for index, template in enumerate(templates):
            (self.scratch / "states" / f"t{index}.sls").write_text(template + "\n")
        command = [str(render_each), str(self.scratch), str(SITE / "grains.json")]
        printed = subprocess.check_output([*command, str(len(templates)), stage])
        return [
            Answer(error=reply["error"])
            if "error" in reply
            else Answer.of(partial(reply.get, "result"))
            for reply in map(json.loads, printed.splitlines())
        ]
