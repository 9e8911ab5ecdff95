"""One kernel as steps for ``warps.c``: its registers, memory and basic blocks."""

import re
from pathlib import Path
from typing import NamedTuple

import numpy as np

from emulator import flow, ptx
from emulator.lowering import Lowering

SOURCE = Path(__file__).with_name("warps.c")


def _names_in(enum):
    listed = re.search(rf"enum {enum} {{(.*?)}}", SOURCE.read_text(), re.DOTALL)[1]
    return {name: number for number, name in enumerate(re.findall(r"\w+", listed))}


OPERATIONS, SPECIALS = _names_in("Operation"), _names_in("Special")
_BASES = {"shared": "SHARED_BASE", "local": "LOCAL_BASE", "parameter": "PARAMETER_BASE"}
_LAUNCH_SIZED_SHARED = 48 * 1024


class Step(NamedTuple):
    """As in ``warps.c``. Types are 256 * kind + bits, and operands are registers."""

    operation: int
    source_type: int
    result_type: int
    mode: int
    rounding: int
    flushes: int
    guard: int
    result: int
    a: int
    b: int
    c: int
    n_instructions: int
    n_float64: int
    line: int


class Scope(NamedTuple):
    """One function's body, where it was called. Calls are inlined."""

    registers: dict
    variables: dict
    """From a name to its space and its offset there."""
    labels: dict
    way_out: int | None


class Program:
    def __init__(self, module, name):
        self._module, self._blocks, self._successors = module, [[]], [[]]
        self._block, self.n_registers = 0, len(SPECIALS)
        self.sizes = {"shared": 0, "local": 0, "parameter": 0}
        self.constants, self.data = {}, []
        self._globals = {one.name: self._place(one) for one in module.variables}
        function = module.functions[name]
        taken = {one.name: self._place(one, "parameter") for one in function.parameters}
        self.parameters = [(taken[one.name][1], one.size) for one in function.parameters]
        self._add_body(function, Scope({}, self._globals | taken, {}, None))
        self.steps = self._linked()

    def new_register(self):
        self.n_registers += 1
        return self.n_registers - 1

    def constant(self, value):
        if (value := value % 2**64) not in self.constants:
            self.constants[value] = self.new_register()
        return self.constants[value]

    def base_of(self, space):
        """The register that turns an address in a space into the host's."""
        return SPECIALS[_BASES[space]] if space in _BASES else self.constant(0)

    def register(self, operand, scope):
        if (value := ptx.number(operand)) is not None:
            return self.constant(value)
        if operand in scope.variables:
            return self.constant(scope.variables[operand][1])
        if (special := operand.lstrip("%").replace(".", "_").upper()) in SPECIALS:
            return SPECIALS[special]
        if operand not in scope.registers:
            scope.registers[operand] = self.new_register()
        return scope.registers[operand]

    def add_step(self, operation, **fields):
        self._blocks[self._block].append(Step(OPERATIONS[operation], **fields))

    def _place(self, variable, space=None):
        space = space or ("local" if variable.space == "param" else variable.space)
        if space == "shared" and not variable.size:
            return space, _LAUNCH_SIZED_SHARED
        if space in self.sizes:
            offset = self.sizes[space]
            self.sizes[space] += -(-variable.size // 16) * 16
            return space, offset
        array = np.zeros(variable.size // variable.width, f"u{variable.width}")
        values = [ptx.number(value) or 0 for value in variable.values]
        array[: len(values)] = np.array(values, np.uint64)
        self.data.append(array)
        return "global", array.ctypes.data

    def _new_block(self):
        self._blocks.append([])
        self._successors.append([])
        return len(self._blocks) - 1

    def _labelled(self, name, scope):
        if name not in scope.labels:
            scope.labels[name] = self._new_block()
        return scope.labels[name]

    def _end_block(self, targets, following, condition=0, n_instructions=0):
        """With two targets, lanes whose ``condition`` holds take the first."""
        self._successors[self._block] = targets
        self._blocks[self._block].append((condition, n_instructions))
        self._block = following

    def _add_body(self, function, scope):
        for statement in function.body:
            if isinstance(statement, ptx.Variable):
                scope.variables[statement.name] = self._place(statement)
            elif isinstance(statement, ptx.Label):
                block = self._labelled(statement.name, scope)
                self._end_block([block], block)
            else:
                self._add_instruction(statement, scope)
        self._end_block([] if scope.way_out is None else [scope.way_out], scope.way_out)

    def _add_instruction(self, instruction, scope):
        lowering, name = Lowering(self, scope, instruction), instruction.name
        if name == "bra" or (name == "ret" and scope.way_out is not None):
            is_return, following = name == "ret", self._new_block()
            target = scope.way_out if is_return else self._labelled(instruction.operands[0], scope)
            targets = [target, following] if instruction.guard else [target]
            self._end_block(targets, following, lowering.guard, 1)
        elif name == "call" and (called := self._called(instruction)):
            assert not instruction.guard
            passed = [
                one for part in instruction.operands if part[0] == "(" for one in ptx.members(part)
            ]
            pairs = zip(called.parameters, passed, strict=True)
            variables = {own.name: scope.variables[given] for own, given in pairs}
            self._add_body(called, Scope({}, self._globals | variables, {}, self._new_block()))
        else:
            lowering.add_steps()

    def _called(self, instruction):
        """None for what the driver would supply, such as the report of a failed assertion."""
        name = next(operand for operand in instruction.operands if operand[0] != "(")
        return self._module.functions.get(name)

    def _linked(self):
        order = flow.in_order(self._successors)
        self._blocks += [[(0, 0)]] * (len(self._successors) - len(self._blocks))
        lengths = [len(self._blocks[block]) for block in order]
        starts = dict(zip(order, np.cumsum([0, *lengths]).tolist(), strict=False))
        self.entry, steps = starts[0], []
        blank = Step(*[0] * len(Step._fields))._replace(guard=SPECIALS["ALWAYS"])
        for block in order:
            *own, (condition, n_instructions) = self._blocks[block]
            targets = [starts[target] for target in self._successors[block]]
            last = blank._replace(operation=OPERATIONS["EXIT"])
            if targets:
                last = blank._replace(
                    operation=OPERATIONS["JUMP"], a=condition, b=targets[0], c=targets[-1]
                )
            steps += [*own, last._replace(n_instructions=n_instructions)]
        return np.array(steps, np.int32)
