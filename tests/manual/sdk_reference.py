"""Writes the references of both SDKs from their sources. With --check, it only compares them.

The Rust side relies on rustfmt's layout: an item ends at the first line of its own indentation
that closes it.
"""

import argparse
import ast
import re
import sys
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from textwrap import dedent, indent

REPOSITORY = Path(__file__).parents[2]
SDK = REPOSITORY / "guest-sdk"
MARK = "<!-- The rest of this page is generated; see development.md. -->\n"


@dataclass
class RustItem:
    doc: str
    is_hidden: bool
    code: str

    @property
    def name(self) -> str | None:
        """The name of a public declaration, with `!` for a macro."""
        if macro := re.match(r"macro_rules! (\w+)", self.code):
            return f"{macro[1]}!"
        public = re.match(r"pub (?:fn|struct|enum|trait|type) (\w+)", self.code)
        return public[1] if public and not self.is_hidden else None

    @property
    def signature(self) -> str:
        return re.split(r" \{$|;$", self.code, maxsplit=1, flags=re.MULTILINE)[0]

    @property
    def members(self) -> list["RustItem"]:
        return list(rust_items(dedent("\n".join(self.code.splitlines()[1:-1]))))


def rust_items(source: str) -> Iterator[RustItem]:
    item = RustItem("", False, "")
    for line in source.splitlines():
        if item.code or not re.match(r"$|//|#", line):
            item.code += line + "\n"
            if re.fullmatch(r"(\S.*)?[;},]", line):
                yield item
                item = RustItem("", False, "")
        elif line.startswith("///"):
            item.doc += line[4:] + "\n"
        elif line == "#[doc(hidden)]":
            item.is_hidden = True


def without_links(doc: str) -> str:
    return re.sub(r"\[(`[^`]+`)\](\([^)]+\))?", r"\1", doc)


def rust_prose(doc: str) -> str:
    return re.sub(r"(?s)```\n(.*?```)", r"```rust\n\1", without_links(doc)).strip()


def rust_block(opening: str, members: list[RustItem]) -> str:
    """A type's fields or methods, each under its doc comment."""
    lines = ""
    for member in members:
        is_function = re.match(r"(pub )?fn ", member.code)
        lines += indent(without_links(member.doc), "/// ")
        lines += f"{member.signature};\n" if is_function else member.code
    lines = re.sub(r"(?m)^$\n", "///\n", lines)
    return f"{opening} {{\n{indent(lines, '    ')}}}" if members else opening


def rust_declaration(item: RustItem, siblings: list[RustItem]) -> str:
    if re.match(r"pub (fn|type) ", item.code):
        return item.signature
    is_struct = item.code.startswith("pub struct")
    shown = [each for each in item.members if each.code.startswith("pub ") or not is_struct]
    parts = [rust_block(item.signature, [each for each in shown if not each.is_hidden])]
    blocks = [each for each in siblings if each.signature == f"impl {item.name}"]
    if methods := [member for block in blocks for member in block.members if member.name]:
        parts.append(rust_block(f"impl {item.name}", methods))
    return "\n\n".join(parts)


def entry(name: str, prose: str, language: str, code: str) -> str:
    if not prose:
        sys.exit(f"`{name}` is public, and needs a doc comment")
    return f"\n### `{name}`\n\n{prose}\n" + (f"\n```{language}\n{code}\n```\n" if code else "")


def rust_entries(files: list[Path], prefix: str = "", only: list[str] | None = None) -> str:
    items = [item for file in files for item in rust_items(file.read_text())]
    text = ""
    for item in items:
        if item.name and (only is None or item.name in only):
            code = "" if item.name.endswith("!") else rust_declaration(item, items)
            text += entry(prefix + item.name, rust_prose(item.doc), "rust", code)
    return text


def rust_reference() -> str:
    sources = SDK / "rust/src"
    root = [item for item in rust_items((sources / "lib.rs").read_text()) if not item.is_hidden]
    text = "\n## `hostctl_sdk`\n" + rust_entries([sources / "lib.rs"])
    for item in root:
        if used := re.match(r"pub use (\w+)::([^;]+);", item.code):
            is_value = used[1] == "hostctl_value"
            files = sorted(SDK.glob("value/src/*.rs")) if is_value else [sources / f"{used[1]}.rs"]
            names = re.findall(r"\w+", used[2])
            text += rust_entries(files, only=names + [f"{name}!" for name in names])
    for item in root:
        if module := re.match(r"pub mod (\w+);", item.code):
            file = sources / f"{module[1]}.rs"
            about = "\n".join(re.findall(r"(?m)^//! ?(.*)", file.read_text()))
            text += f"\n## `hostctl_sdk::{module[1]}`\n\n{rust_prose(about)}\n"
            text += rust_entries([file], f"{module[1]}::")
    return text


def python_entries(body: list[ast.stmt], prefix: str) -> Iterator[str]:
    for node in body:
        if not isinstance(node, ast.FunctionDef | ast.ClassDef) or node.name.startswith("_"):
            continue
        name, prose = prefix + node.name, ast.get_docstring(node) or ""
        opening = next(line for line in ast.unparse(node).splitlines() if line[0] != "@")
        if isinstance(node, ast.FunctionDef):
            yield entry(name, prose, "python", opening.removesuffix(":"))
            continue
        for member in node.body:
            is_constructor = isinstance(member, ast.FunctionDef) and member.name == "__init__"
            if is_constructor or isinstance(member, ast.AnnAssign):
                opening += "\n    " + ast.unparse(member).splitlines()[0].removesuffix(":")
        yield entry(name, prose, "python", opening)
        yield from python_entries(node.body, f"{name}.")


def python_reference() -> str:
    package = SDK / "python/hostctl"
    text = ""
    for file in [package / "__init__.py", *sorted(package.glob("[a-z]*.py"))]:
        name, tree = f"hostctl.{file.stem}".removesuffix(".__init__"), ast.parse(file.read_text())
        text += f"\n## `{name}`\n\n{ast.get_docstring(tree)}\n"
        text += "".join(python_entries(tree.body, f"{name}."))
    return text


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--check", action="store_true", help="fail if a page is stale")
    options = parser.parse_args()
    for name, generated in [("rust", rust_reference()), ("python", python_reference())]:
        page = REPOSITORY / f"docs/{name}-sdk.md"
        expected = page.read_text().partition(MARK)[0] + MARK + generated
        if not options.check:
            page.write_text(expected)
        elif page.read_text() != expected:
            sys.exit(f"{page} is stale; run tests/manual/sdk_reference.py")


if __name__ == "__main__":
    main()
