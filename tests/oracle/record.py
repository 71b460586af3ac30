"""Records Salt's text for each template in tests/templates; with --check, only compares."""

import json
import sys
import tempfile
from pathlib import Path

from engines import SITE, Engines


def templates(listing: str) -> list[str]:
    lines = listing.replace("\\\n", "\0").split("\n")
    return [line.replace("\0", "\n") for line in lines if line and not line.startswith("# ")]


def main() -> None:
    with tempfile.TemporaryDirectory() as scratch:
        engines = Engines(Path(scratch))
        for listing in sorted(SITE.parent.glob("*.jinja")):
            answers = {
                each: engines.salt_text(each).text for each in templates(listing.read_text())
            }
            text = json.dumps(answers, indent=1, ensure_ascii=False) + "\n"
            recorded = listing.with_suffix(".json")
            if "--check" not in sys.argv:
                recorded.write_text(text)
            elif recorded.read_text() != text:
                sys.exit(f"{recorded} is not what Salt gives")


if __name__ == "__main__":
    main()
