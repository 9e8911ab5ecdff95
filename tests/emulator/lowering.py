"""Break one PTX instruction into the steps that ``warps.c`` runs."""

import re

from emulator import ptx

_TYPE = re.compile(r"[usbf](8|16|32|64)|pred")
_KINDS = {"u": 0, "b": 0, "s": 1, "f": 2}
_SPACES = ("shared", "local", "param")
_ROUNDINGS = {"rz": 1, "rm": 2, "rp": 3}
_TO_WHOLE = {"rni": "ROUND", "rzi": "TRUNCATE", "rmi": "FLOOR", "rpi": "CEILING"}
_DIRECT = "add sub div rem min max and or xor neg abs sqrt ex2 lg2 fma popc clz brev prmt copysign"
_ATOMICS = ("add", "min", "max", "and", "or", "xor", "exch", "cas")
_SHUFFLES, _VOTES = ("up", "down", "bfly", "idx"), ("all", "any", "ballot")

# A comparison is the set of outcomes for which it holds.
_LESS, _EQUAL, _GREATER, _UNORDERED = 1, 2, 4, 8
_COMPARISONS = {"lt": _LESS, "eq": _EQUAL, "gt": _GREATER, "ne": _LESS | _GREATER}
_COMPARISONS |= {"le": _LESS | _EQUAL, "ge": _GREATER | _EQUAL}
_COMPARISONS |= {f"{name}u": holds | _UNORDERED for name, holds in _COMPARISONS.items()}
_COMPARISONS |= {"lo": _LESS, "ls": _LESS | _EQUAL, "hi": _GREATER, "hs": _GREATER | _EQUAL}
_COMPARISONS |= {"nan": _UNORDERED, "num": _LESS | _EQUAL | _GREATER}
_ONE = {"f32": 0x3F800000, "f64": 0x3FF << 52}
_INFINITY = {"f32": 0x7F800000, "f64": 0x7FF << 52}


def _coded(kind):
    return 1 if kind == "pred" else 256 * _KINDS[kind[0]] + int(kind[1:])


def float64_cost(name, types):
    """Turns of the float64 unit, which also converts 64-bit integers. A division takes about 8."""
    if name == "cvt":
        return int(any(one[0] == "f" for one in types) and any(one[1:] == "64" for one in types))
    if "f64" not in types or name in ("ld", "st", "mov", "selp", "neg", "abs", "atom", "red"):
        return 0
    return 8 if name in ("div", "sqrt", "rcp", "rsqrt") else 1


class Lowering:
    def __init__(self, program, scope, instruction):
        self._program, self._scope, self._instruction = program, scope, instruction
        self.name, self.modifiers = instruction.name, instruction.modifiers
        self.operands = instruction.operands
        self.types = [one for one in self.modifiers if _TYPE.fullmatch(one)]
        self.type = self.types[-1] if self.types else "b64"
        self.bits = _coded(self.type) % 256
        self._is_counted, self.guard = True, program.register("%always", scope)
        if instruction.guard:
            self.guard = self.read(instruction.guard)
        self._is_counted = False

    def add_steps(self):
        if self.name in _DIRECT.split():
            assert "cc" not in self.modifiers and "sat" not in self.modifiers, self._instruction
            self.step(self.name.upper(), *self.operands)
        elif lower := getattr(self, f"_{self.name}", None):
            lower(*self.operands)
        else:
            raise NotImplementedError(f"The emulator does not know {self._instruction}.")

    def read(self, operand):
        if isinstance(operand, int):
            return operand
        if operand.startswith("!"):
            return self.step("XOR", None, operand[1:], "1", source="pred")
        return self._program.register(operand.replace("WARP_SZ", "32"), self._scope)

    def step(self, operation, result, a="0", b="0", c="0", *, source=None, to=None, mode=0):
        """With no ``result``, it goes to a new register. An instruction's first step counts."""
        a, b, c = map(self.read, (a, b, c))
        result = self._program.new_register() if result is None else self.read(result)
        source, is_first = source or self.type, not self._is_counted
        self._is_counted = True
        self._program.add_step(
            operation,
            source_type=_coded(source),
            result_type=_coded(to or source),
            mode=mode,
            rounding=next((_ROUNDINGS[one] for one in self.modifiers if one in _ROUNDINGS), 0),
            flushes="ftz" in self.modifiers,
            guard=self.guard,
            result=result,
            a=a,
            b=b,
            c=c,
            n_instructions=is_first,
            n_float64=float64_cost(self.name, self.types) if is_first else 0,
            line=self._instruction.line,
        )
        return result

    def wide(self, operation, result, *operands):
        return self.step(operation, result, *operands, source="u64")

    def chosen(self, names):
        return next(number for number, name in enumerate(names) if name in self.modifiers)

    # Memory

    def _space(self):
        return next((one for one in _SPACES for m in self.modifiers if m.startswith(one)), "global")

    def _address(self, operand):
        """The registers of its base and its pointer, and its offset."""
        pointer, _, offset = operand.strip("[]").replace(" ", "").partition("+")
        space = self._space()
        if space == "param":  # A kernel's, or a call's, which is in local memory.
            space = self._scope.variables.get(pointer, ("parameter",))[0]
        return self._program.base_of(space), self.read(pointer), int(offset or "0", 0)

    def _ld(self, results, address):
        base, pointer, offset = self._address(address)
        if len(ptx.members(results)) > 1:  # One of them may be the pointer.
            pointer = self.wide("MOVE", None, pointer)
        for number, result in enumerate(ptx.members(results)):
            place = self._program.constant(offset + number * self.bits // 8)
            kind = self.type.replace("f", "u")
            self.step("LOAD", result, base, pointer, place, source="u64", to=kind, mode=number)

    def _st(self, address, values):
        base, pointer, offset = self._address(address)
        for number, value in enumerate(ptx.members(values)):
            place = self._program.constant(offset + number * self.bits // 8)
            kind = f"u{self.bits}"
            self.step("STORE", value, base, pointer, place, source="u64", to=kind, mode=number)

    def _atom(self, result, address, value, replacement="0"):
        base, pointer, offset = self._address(address)
        place = self.wide("ADD", None, self.wide("ADD", None, base, pointer), str(offset))
        self.step("ATOMIC", result, value, replacement, place, mode=self.chosen(_ATOMICS))

    def _red(self, address, value):
        self._atom(None, address, value)

    def _cvta(self, result, pointer):
        base = self._program.base_of(self._space().replace("param", "parameter"))
        self.wide("SUB" if "to" in self.modifiers else "ADD", result, pointer, base)

    # Arithmetic

    def _mov(self, result, value):
        results, values = ptx.members(result), ptx.members(value)
        part = self.bits // max(len(results), len(values))
        if len(results) > 1:
            for number, one in enumerate(results):
                self.step("SHR", one, value, str(number * part), source="u64", to=f"u{part}")
        elif len(values) > 1:
            whole = "0"
            for one in reversed(values):
                moved = self.wide("SHL", None, whole, str(part))
                whole = self.wide(
                    "OR", None, moved, self.step("MOVE", None, one, source=f"u{part}")
                )
            self.wide("MOVE", result, whole)
        else:
            self.step("MOVE", result, value, source=self.type.replace("f", "u"))

    def _cvt(self, result, value):
        for name in set(self.modifiers) & set(_TO_WHOLE):
            value = self.step(_TO_WHOLE[name], None, value)
        if "sat" in self.modifiers:
            assert self.types[0] == self.type and self.type in _ONE, self._instruction
            value = self.step("MIN", None, self.step("MAX", None, value, "0"), str(_ONE[self.type]))
        self.step("CONVERT", result, value, to=self.types[0])

    def _mul(self, result, a, b):
        to = f"{self.type[0]}{2 * self.bits}" if "wide" in self.modifiers else self.type
        return self.step("MULHI" if "hi" in self.modifiers else "MUL", result, a, b, to=to), to

    def _mad(self, result, a, b, c):
        if self.type[0] == "f":
            self.step("FMA", result, a, b, c)
        else:
            product, kind = self._mul(None, a, b)
            self.step("ADD", result, product, c, source=kind)

    def _rcp(self, result, value):
        self.step("DIV", result, str(_ONE[self.type]), value)

    def _rsqrt(self, result, value):
        self._rcp(result, self.step("SQRT", None, value))

    def _not(self, result, value):
        self.step("XOR", result, value, "-1")

    def _shl(self, result, value, amount):
        self.step("SHL", result, value, amount)

    def _shr(self, result, value, amount):
        self.step("SHR", result, value, amount)

    def _shf(self, result, low, high, amount):
        both = self.wide(
            "OR", None, self.wide("SHL", None, high, "32"), self.step("MOVE", None, low)
        )
        wraps = "wrap" in self.modifiers
        amount = (
            self.step("AND", None, amount, "31") if wraps else self.step("MIN", None, amount, "32")
        )
        if "l" in self.modifiers:
            both, amount = self.wide("SHL", None, both, amount), "32"
        self.step("SHR", result, both, amount, source="u64", to="u32")

    def _bfe(self, result, value, start, length):
        spare = self.wide("SUB", None, "64", length)
        topmost = self.wide(
            "SHL", None, self.step("MOVE", None, value), self.wide("SUB", None, spare, start)
        )
        self.step("SHR", result, topmost, spare, source=f"{self.type[0]}64", to=self.type)

    def _bfi(self, result, field, value, start, length):
        ones = self.wide("SUB", None, self.wide("SHL", None, "1", length), "1")
        changes = self.wide("XOR", None, self.wide("SHL", None, field, start), value)
        changes = self.wide("AND", None, changes, self.wide("SHL", None, ones, start))
        self.step("XOR", result, value, changes)

    def _selp(self, result, if_true, if_false, condition):
        self.wide("SELECT", result, if_true, if_false, condition)

    def _setp(self, result, a, b, other=None):
        assert "|" not in result, self._instruction
        holds = _COMPARISONS[self.modifiers[0]]
        found = self.step("COMPARE", None if other else result, a, b, to="pred", mode=holds)
        if other:
            self.step(self.modifiers[1].upper(), result, found, other, source="pred")

    def _testp(self, result, value):
        tests = {"finite": "lt", "infinite": "eq", "number": "num", "notanumber": "nan"}
        size, infinity = self.step("ABS", None, value), str(_INFINITY[self.type])
        holds = _COMPARISONS[tests[self.modifiers[0]]]
        self.step("COMPARE", result, size, infinity, to="pred", mode=holds)

    # Lanes and threads together

    def _shfl(self, results, value, lane, limits, members):
        result, _, in_range = results.partition("|")
        source = self.step("FIND_LANE", None, lane, limits, members, mode=self.chosen(_SHUFFLES))
        self.step("SHUFFLE", result, value, source)
        if in_range:
            self.step("SHR", in_range, source, "5", to="pred")

    def _vote(self, result, value, members="-1"):
        self.step("VOTE", result, value, source="pred", to=self.type, mode=self.chosen(_VOTES))

    def _activemask(self, result):
        self.step("VOTE", result, "1", mode=_VOTES.index("ballot"))

    def _bar(self, *operands):
        assert "sync" in self.modifiers, self._instruction
        self.step("MOVE" if "warp" in self.modifiers else "BARRIER", None)

    _barrier = _bar

    def _membar(self):
        self.step("MOVE", None)

    _fence = _membar

    def _ret(self):
        self.step("EXIT", None)

    _exit = _ret

    def _trap(self, *operands):
        self.step("TRAP", None)

    _call = _trap
