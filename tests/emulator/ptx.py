"""Parse PTX text into functions, variables and instructions."""

import re
from dataclasses import dataclass, field
from typing import NamedTuple

_IGNORED = re.compile(
    r"//.*|\.pragma.*|\.noreturn"
    r"|^\s*\.(?:version|target|address_size|file|loc|maxntid|reqntid|minnctapersm|maxnreg)\b.*",
    re.MULTILINE,
)
_STATEMENT = re.compile(
    r"\s*(?:(?P<brace>[{}])|(?P<label>[\w$]+):(?!:)"
    r"|(?P<header>[^;{]*\.(?:entry|func)\b[^;{]*)[{;]|(?P<plain>[^;]+);)"
)
_HEADER = re.compile(r"\.(?:entry|func)\s*(?:\((.*?)\))?\s*([\w$]+)\s*(?:\((.*)\))?", re.DOTALL)
_VARIABLE = re.compile(
    r"\.(?P<space>param|local|shared|global|const)\b.*?\.[usbf](?P<bits>\d+)\b[^=]*?"
    r"(?P<name>[\w$]+)(?:\[(?P<count>\d*)\])?\s*(?:=(?P<values>.*))?$",
    re.DOTALL,
)
_INSTRUCTION = re.compile(r"(?:@(\S+)\s+)?([\w.:]+)\s*(.*)", re.DOTALL)
_OPERAND = re.compile(r"\{[^}]*\}|\([^)]*\)|[^,\s][^,]*")


class Variable(NamedTuple):
    space: str
    name: str
    width: int
    """Of one element, in bytes."""
    size: int
    """In bytes. Shared memory whose size the launch gives has 0."""
    values: list[str]


class Label(NamedTuple):
    name: str


class Instruction(NamedTuple):
    guard: str | None
    name: str
    modifiers: list[str]
    operands: list[str]
    line: int


class Function(NamedTuple):
    parameters: list[Variable]
    """What it returns comes first."""
    body: list[Variable | Label | Instruction]


@dataclass
class Module:
    functions: dict[str, Function] = field(default_factory=dict)
    variables: list[Variable] = field(default_factory=list)


def parse(text):
    text = _IGNORED.sub("", text)
    module, body, depth, position, line = Module(), [], 0, 0, 1
    while found := _STATEMENT.match(text, position):
        line += text.count("\n", position, found.end())
        position = found.end()
        if found["brace"]:
            depth += 1 if found["brace"] == "{" else -1
        elif found["label"]:
            body.append(Label(found["label"]))
        elif found["header"]:
            if found[0].endswith("{"):
                returned, name, taken = _HEADER.search(found["header"]).groups("")
                listed = [part for part in f"{returned},{taken}".split(",") if part.strip()]
                body, depth = [], 1
                module.functions[name] = Function(list(map(_variable, listed)), body)
        elif found["plain"].startswith(".reg"):
            continue  # Registers are made when they are first named.
        elif found["plain"].startswith("."):
            (body if depth else module.variables).append(_variable(found["plain"]))
        else:
            guard, opcode, operands = _INSTRUCTION.match(found["plain"]).groups()
            name, *modifiers = opcode.split(".")
            body.append(Instruction(guard, name, modifiers, split(operands), line))
    return module


def split(operands):
    return [operand.strip() for operand in _OPERAND.findall(operands)]


def members(operand):
    """Of ``{a, b}`` or ``(a, b)``. Any other operand is its own."""
    return split(operand[1:-1]) if operand[0] in "{(" else [operand]


def number(operand):
    """The bits of a literal, or None."""
    if re.fullmatch(r"0[dDfF][0-9A-Fa-f]{8,16}", operand):
        return int(operand[2:], 16)
    return int(operand.rstrip("U"), 0) % 2**64 if re.match(r"-?\d", operand) else None


def _variable(text):
    found = _VARIABLE.search(text.strip())
    width, count = int(found["bits"]) // 8, 1 if found["count"] is None else found["count"] or 0
    values = members(found["values"].strip()) if found["values"] else []
    return Variable(found["space"], found["name"], width, width * int(count), values)
