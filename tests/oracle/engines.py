"""Renders the same templates with Salt and with hostctl, on the site in tests/templates."""

import io
import json
import logging
import subprocess
import warnings
from dataclasses import dataclass
from pathlib import Path

import salt.config
import salt.fileclient
import salt.loader
import salt.minion

SITE = Path(__file__).resolve().parents[1] / "templates" / "site"


@dataclass(frozen=True)
class Answer:
    text: str | None = None
    error: str = ""


class Engines:
    def __init__(self, scratch: Path) -> None:
        self.scratch = scratch
        settings = {
            "root_dir": str(scratch / "root"),
            "file_roots": {"base": [str(scratch / "states"), str(SITE / "states")]},
            "pillar_roots": {"base": [str(SITE / "pillar")]},
        }
        lines = "".join(f"{key}: {json.dumps(value)}\n" for key, value in settings.items())
        (scratch / "minion").write_text((SITE / "minion").read_text() + lines)
        (scratch / "states").mkdir()

        logging.disable(logging.CRITICAL)
        grains = json.loads((SITE / "grains.json").read_text())
        salt.loader.grains = lambda *_args, **_kwargs: grains
        minion = salt.minion.SMinion(salt.config.minion_config(str(scratch / "minion")))
        self.render = minion.rend["jinja"]
        self.file_client = salt.fileclient.get_file_client(minion.opts)
        warnings.simplefilter("ignore")

    def salt(self, template: str) -> Answer:
        try:
            source = io.StringIO(template + "\n")
            return Answer(self.render(source, "base", "t", fileclient=self.file_client).read())
        except Exception as error:
            return Answer(error=str(error).split("\n")[0])

    def hostctl(self, templates: list[str], render_each: Path) -> list[Answer]:
        for index, template in enumerate(templates):
            (self.scratch / "states" / f"t{index}.sls").write_text(template + "\n")
        command = [str(render_each), str(self.scratch), str(SITE / "grains.json")]
        printed = subprocess.check_output([*command, str(len(templates))])
        return [Answer(**json.loads(line)) for line in printed.splitlines()]
