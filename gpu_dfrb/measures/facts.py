"""The second argument of a formula: what does not change from one shuffle to the next."""

from types import SimpleNamespace
from typing import Any

from dfrb_kernels.problem import Numbers

Stats = SimpleNamespace
"""Statistics by name, each an array over shuffles, or one number for the real clustering."""


class Facts:
    columns: tuple[str, ...] = ("value",)

    def read(self, rows: Numbers) -> Stats:
        """Name the columns of [shuffle, statistic], or of one such row."""
        stats = Stats()
        vars(stats).update(zip(self.columns, rows.T, strict=False))
        return stats

    def slack(self, statistic: str, stats: Stats) -> Any:
        """How far rounding can have moved a statistic."""
        return 1e-13 * abs(getattr(stats, statistic))

    def expected(self, stats: Stats, needs: tuple[str, ...]) -> Stats:
        """Exact baseline means of the needed statistics."""
        raise NotImplementedError

    def deviations(self, needs: tuple[str, ...]) -> dict[str, float]:
        """Their exact standard deviations, if they move as one: negative if the other way."""
        return {}
