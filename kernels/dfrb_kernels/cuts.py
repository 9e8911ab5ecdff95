"""The random choices behind compact tilings.

A stratum's pieces are put in a random order and split in the middle. Its points are cut along a
random direction, at exactly those two sizes, and each side is then treated likewise. A cluster's
pieces make the same choices in every stratum, since slides often share a layout.
"""

from typing import NamedTuple

import numpy as np

from dfrb_kernels.problem import Floats, Ints, Tiling
from dfrb_kernels.scalar.random_bits import CUTS, philox, uniform


class Cuts(NamedTuple):
    """Each field is by [shuffle, piece], with the pieces in that shuffle's order."""

    ends: Ints
    """Piece p ends up with the points from ``ends[p]`` to ``ends[p + 1]``."""
    slots: Ints
    directions: Floats
    """Of the cut just before the piece."""


def plan_cuts(tiling: Tiling, seed: int, first: int, count: int) -> Cuts:
    n_pieces, n_axes = len(tiling.sizes), tiling.points.shape[1]
    shuffles, clusters, axes = np.ogrid[
        first : first + count, : tiling.clusters.max() + 1, : 1 + n_axes
    ]
    words = philox(seed, shuffles, clusters, axes, CUTS)
    radii, angles = uniform(*words[:2]), uniform(*words[2:])
    strata = np.arange(len(tiling.starts) - 1).repeat(np.diff(tiling.starts))
    order = np.lexsort((radii[:, tiling.clusters, 0], np.broadcast_to(strata, (count, n_pieces))))
    ends = np.zeros((count, n_pieces + 1), np.int64)
    np.cumsum(tiling.sizes[order], axis=1, out=ends[:, 1:])
    normals = np.sqrt(-2 * np.log(radii[..., 1:])) * np.cos(2 * np.pi * angles[..., 1:])
    # Rounded, since libraries differ in a logarithm's last bit.
    directions = np.take_along_axis(normals.astype(np.float32), tiling.clusters[order, None], 1)
    return Cuts(ends, tiling.slots[order], directions.astype(float))
