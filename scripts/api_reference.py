"""Write docs/api.md from the public names' signatures and docstrings."""

import inspect
import math
import re
from collections.abc import Iterator
from types import ModuleType
from typing import Any

import gpu_dfrb as dfrb
from workloads import ROOT

PAGE = ROOT / "docs" / "api.md"

_OPENING = """# API reference

Made from the docstrings by `python scripts/api_reference.py`. All names are in `gpu_dfrb`, and
`MEASURES` maps each name in [Measures](measures.md) to its definition. `**options` stands for the
keywords of `evaluate`.
"""


def _signature(name: str, value: Any) -> str:
    signature = inspect.signature(inspect.unwrap(value))
    shown = [
        one.replace(annotation=one.empty)
        for one in signature.parameters.values()
        if one.name != "self"
    ]
    text = str(signature.replace(parameters=shown, return_annotation=signature.empty))
    return name + re.sub(r"<class '(.*?)'>", r"\1", text.replace(repr(math.e), "math.e"))


def _prose(value: Any) -> str:
    """A docstring as Markdown, with its parameters as a list."""
    text, _, example = inspect.cleandoc(value.__doc__ or "").partition("Examples\n--------\n")
    text, _, parameters = text.replace("``", "`").partition("Parameters\n----------\n")
    parts = [text.strip()]
    if entries := re.findall(r"(?m)^(\S.*)\n((?: {4}.*\n?)+)", parameters):
        parts.append("\n".join(f"- `{names}`: {' '.join(said.split())}" for names, said in entries))
    if example:
        parts.append(f"```pycon\n{example}\n```")
    return "\n\n".join(filter(None, parts))


def _members(owner: Any) -> Iterator[str]:
    """A module's own functions, or a class's own methods and properties."""
    for name, value in vars(owner).items():
        function = value.fget if isinstance(value, property) else getattr(value, "__func__", value)
        if name.startswith("_") or not inspect.isfunction(function) or not function.__doc__:
            continue
        if isinstance(owner, ModuleType) and function.__module__ != owner.__name__:
            continue
        title = name if isinstance(value, property) else _signature(name, getattr(owner, name))
        yield f"- `{title}`: {' '.join(_prose(function).split())}"


def _section(name: str, value: Any) -> str:
    is_made_by_users = inspect.isfunction(value) or name in (
        "TermWeighter",
        "Weighting",
        "ContingencyTable",
    )
    parts = [
        f"## {name}",
        f"`{_signature(name, value)}`" if is_made_by_users else "",
        _prose(value),
    ]
    if not inspect.isfunction(value):
        parts.append("\n".join(_members(value)))
    return "\n\n".join(filter(None, parts))


def page() -> str:
    names = [name for name in dfrb.__all__ if name != "MEASURES"]
    return "\n\n".join([_OPENING.strip(), *(_section(n, getattr(dfrb, n)) for n in names)]) + "\n"


if __name__ == "__main__":
    PAGE.write_text(page(), encoding="utf-8")
