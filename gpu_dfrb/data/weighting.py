"""Term weighting: weight = local x global, and then each row is normalised."""

import math
import re
from dataclasses import dataclass
from typing import Any

import numpy as np

from dfrb_kernels.backend import Backend
from dfrb_kernels.matrices import weighting as kernels
from dfrb_kernels.matrices.storage import Csr
from dfrb_kernels.scalar.term_weights import LOCAL_WEIGHTS, NORMS
from gpu_dfrb.data.devices import to_host
from gpu_dfrb.data.matrices import Matrix, surveyed
from gpu_dfrb.errors import InputError, check_choice
from gpu_dfrb.options import between

LETTERS = {"b": "binary", "t": "tf", "c": "augmented", "l": "log", "a": "alt_log"}
_SMART = (
    {"b": "b", "n": "t", "a": "c", "l": "a"},
    {"n": "none", "t": "idf", "p": "probabilistic_idf"},
    {"n": "none", "c": "l2"},
)


@dataclass(frozen=True, eq=False)
class Weighting:
    """A scheme with its parameters. ``docs/weighting.md`` has the formulas."""

    local: str = "tf"
    global_weight: str = "none"
    norm: str = "none"
    k: Any = 0.5
    k1: float = 1.2
    b: float = 0.75
    log_base: float = math.e

    @classmethod
    def parse(cls, text: str, **parameters: Any) -> "Weighting":
        """From ``local[:global[:norm]]``, such as ``l:idf:l2``."""
        if not isinstance(text, str) or text.count(":") > 2:
            raise InputError(f"A weighting is local:global:norm, such as 'l:idf:l2', not {text!r}.")
        named: dict[str, Any] = dict(
            zip(("local", "global_weight", "norm"), text.split(":"), strict=False)
        )
        weighting = cls(**named | parameters)
        weighting.scheme()
        return weighting

    def __str__(self) -> str:
        scheme, default = self.scheme(), Weighting()
        letter = next((key for key, name in LETTERS.items() if name == scheme.local), scheme.local)
        used = {"augmented": ["k"], "bm25": ["k1", "b"]}.get(scheme.local, [])
        changed = [
            f"{name}={'per document' if np.ndim(value) else format(value, 'g')}"
            for name in (*used, "log_base")
            if np.any((value := to_host(getattr(self, name))) != getattr(default, name))
        ]
        text = f"{letter}:{scheme.global_weight}:{scheme.norm}"
        return f"{text}({', '.join(changed)})" if changed else text

    def scheme(self, n_documents: int | None = None) -> kernels.Scheme:
        """Checked, and in the form that kernels take."""
        _refuse_smart(self.local)
        check_choice("local weight", self.local, (*LOCAL_WEIGHTS, *LETTERS))
        global_weight, norm = ("none" if v is None else v for v in (self.global_weight, self.norm))
        check_choice("global weight", global_weight, kernels.GLOBAL_WEIGHTS)
        check_choice("norm", norm, NORMS)
        floors = np.array(k := to_host(self.k), ndmin=1)
        if (
            floors.dtype.kind not in "iuf"
            or floors.ndim > 1
            or not ((floors >= 0) & (floors <= 1)).all()
        ):
            raise InputError(
                "k must be a number from 0 to 1, or one such number for each document."
            )
        if np.ndim(k) and n_documents not in (None, len(floors)):
            raise InputError(
                f"k has {len(floors):,} values but there are {n_documents:,} documents."
            )
        return kernels.Scheme(
            LETTERS.get(self.local, self.local),
            global_weight,
            norm,
            floors.astype(float),
            between("k1", self.k1, 0, math.inf, ends=True),
            between("b", self.b, 0, 1, ends=True),
            between("log_base", self.log_base, 1, math.inf),
        )


def _refuse_smart(local: Any) -> None:
    if isinstance(local, str) and re.fullmatch(r"[bnalLd][ntpf][ncub](\.\w{3})?", local):
        ours = [names.get(letter) for names, letter in zip(_SMART, local, strict=False)]
        spelling = ":".join(filter(None, ours)) if all(ours) else None
        raise InputError(
            f"{local!r} looks like SMART notation, whose letters mean other things here. "
            + (f"Its spelling here is {spelling!r}." if spelling else "Write local:global:norm.")
        )


def as_weightings(given: Any) -> list[Weighting]:
    listed = given if isinstance(given, list | tuple) else [given]
    found = [one if isinstance(one, Weighting) else Weighting.parse(one) for one in listed]
    if not found or len({str(one) for one in found}) < len(found):
        raise InputError("Give at least one weighting, and each only once.")
    return found


def fit_weights(
    matrix: Matrix, csr: Csr, backend: Backend, scheme: kernels.Scheme
) -> tuple[Csr, kernels.Fitted]:
    """The counts, now checked and free of repeats, and what the scheme learns from them."""
    csr, survey = surveyed(matrix, csr, backend, kernels.tally_for(backend, csr, scheme))
    return csr, kernels.fit(backend, csr, scheme, survey)
