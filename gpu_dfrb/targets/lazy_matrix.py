"""A matrix on its way to a back end."""

import math
from typing import Any

import numpy as np

from dfrb_kernels.backend import Backend
from dfrb_kernels.matrices import geometry, weighting
from dfrb_kernels.matrices.restructuring import keep_rows, sum_duplicates
from dfrb_kernels.matrices.storage import Csr
from dfrb_kernels.problem import Codes
from gpu_dfrb.data.matrices import Matrix, fault_in, move, surveyed
from gpu_dfrb.data.weighting import fit_weights


class LazyMatrix:
    """A matrix, or weights or rows of another such, made on a back end when first used.

    Weights are learnt from all the rows, whichever are then scored.
    """

    def __init__(
        self, origin: "Matrix | LazyMatrix", step: weighting.Scheme | Codes | None = None
    ) -> None:
        self.origin, self.step = origin, step
        self.matrix: Matrix = origin if isinstance(origin, Matrix) else origin.matrix
        self._made: tuple[Backend, Backend, Csr] | None = None
        self._geometry: tuple[Backend, geometry.Geometry, float] | None = None
        self._measured: tuple[Csr, float] | None = None

    def __reduce__(self) -> tuple[Any, ...]:
        return LazyMatrix, (self.origin, self.step)

    def __getitem__(self, keep: Codes) -> "LazyMatrix":
        return LazyMatrix(self, keep)

    def _on(self, backend: Backend) -> tuple[Backend, Csr]:
        """Its home and its entries there."""
        if isinstance(self.origin, LazyMatrix):
            home, csr = self.origin._on(backend)
            if self._made is None or self._made[1] is not home:
                self._made = None  # Frees the old copy first.
                self._made = backend, home, self._derive(home, csr)
        elif self._made is None or self._made[0] is not backend:
            self._made = None
            resident = self.matrix.device is not None
            home = backend if resident else backend.home_for(self.matrix.csr.n_bytes)
            self._made = backend, home, move(self.matrix.csr, home)
        return self._made[1:]

    def _derive(self, home: Backend, csr: Csr) -> Csr:
        if isinstance(self.step, weighting.Scheme):
            csr, fitted = fit_weights(self.matrix, csr, home, self.step)
            return weighting.apply(home, csr, self.step, fitted, copy_indices=False)
        if self.step is not None:
            return keep_rows(home, csr, self.step)
        if csr.is_dense:
            return csr
        tally = weighting.tally_for(home, csr, None)
        if math.isfinite(self._largest(csr)):
            return surveyed(self.matrix, csr, home, tally)[0]
        # NaN is refused only in rows that are scored, but the indices must be sound in all.
        surveyed(self.matrix, csr._replace(values=home.xp.nan_to_num(csr.values)), home, tally)
        return sum_duplicates(home, csr)

    def _rows(self) -> Codes:
        """Each row's number in the user's matrix."""
        if not isinstance(self.origin, LazyMatrix):
            return np.arange(self.matrix.csr.n_rows)
        rows = self.origin._rows()
        return rows[self.step] if isinstance(self.step, np.ndarray) else rows

    def _largest(self, csr: Csr) -> float:
        if self._measured is None or self._measured[0] is not csr:
            ends = (float(csr.values.min()), float(csr.values.max())) if len(csr.values) else (0.0,)
            self._measured = csr, float(np.abs(ends).max())
        return self._measured[1]

    def geometry(self, backend: Backend) -> tuple[geometry.Geometry, float]:
        """With the length that 1 stands for in it."""
        if self._geometry is None or self._geometry[0] is not backend:
            self._geometry = None
            home, csr = self._on(backend)
            largest, scaled, unit = self._largest(csr), csr, 1.0
            if not math.isfinite(largest):
                raise fault_in(self.matrix, csr, weighting.tally_for(home, csr, None), self._rows())
            if largest and not 1e-100 < largest < 1e100:
                unit = 2.0 ** (math.frexp(largest)[1] - 1)
                scaled = csr._replace(values=csr.values / unit)
            self._geometry = backend, geometry.Geometry(backend, home, scaled), unit
        return self._geometry[1:]
