"""Prints host/analysis/src/salt_names/states.txt from the `salt` packages that are given.

Each line is a module and its functions, or one function that hostctl has and its arguments.
"""

import ast
import re
import sys
from collections import defaultdict
from pathlib import Path

# These states pass further arguments on to an execution module.
BACK_ENDS = {"pkg": ["aptpkg", "yumpkg"], "pkgrepo": ["aptpkg", "yumpkg"], "pip": ["pip"]}
KEYWORD = re.compile(r"""kwargs(?:\.get\(|\.pop\(|\[)\s*"(\w+)"|"(\w+)" in kwargs""")


def keywords(source: str) -> set[str]:
    return {first or second for first, second in KEYWORD.findall(source)}


def parameters(function: ast.FunctionDef) -> set[str]:
    return {argument.arg for argument in function.args.args + function.args.kwonlyargs}


def passed_on(package: Path, module: str) -> set[str]:
    names: set[str] = set()
    for back_end in BACK_ENDS.get(module, []):
        source = (package / "modules" / f"{back_end}.py").read_text()
        names |= keywords(source)
        for node in ast.parse(source).body:
            if isinstance(node, ast.FunctionDef) and node.name in ("install", "_get_options"):
                names |= parameters(node)
    return names


def our_states() -> set[str]:
    page = (Path(__file__).parents[2] / "docs/state-functions.md").read_text()
    return set(re.findall(r"^- \*\*`(\w+\.\w+)`\*\* takes", page, re.MULTILINE))


def main() -> None:
    ours = our_states()
    lines: defaultdict[str, set[str]] = defaultdict(set)
    for package in map(Path, sys.argv[1:]):
        for path in package.glob("states/[a-z]*.py"):
            source = path.read_text()
            virtual = re.search(r'^__virtualname__ = "(\w+)"', source, re.MULTILINE)
            module = virtual[1] if virtual else path.stem
            lines[module] |= set(re.findall(r"^(\w+) = .*alias_function", source, re.MULTILINE))
            for node in ast.parse(source).body:
                if isinstance(node, ast.FunctionDef) and not node.name.startswith("_"):
                    name = node.name.rstrip("_")
                    lines[module].add(name)
                    if f"{module}.{name}" in ours:
                        own = keywords(ast.get_source_segment(source, node) or "")
                        lines[f"{module}.{name}"] |= parameters(node) | own
            if module in BACK_ENDS:
                lines[f"{module}.*"] |= passed_on(package, module)
    for name, words in sorted(lines.items()):
        print(name, *sorted(words))


if __name__ == "__main__":
    main()
