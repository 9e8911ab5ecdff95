"""Measures are short formulas over statistics. The same lines score the data and each shuffle."""

from gpu_dfrb.measures import information, overlap, pairs
from gpu_dfrb.measures.registry import MEASURES, Measure, Undefined, look_up

__all__ = ["MEASURES", "Measure", "Undefined", "information", "look_up", "overlap", "pairs"]
