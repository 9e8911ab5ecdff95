"""Measures are short formulas over statistics. The same lines score the data and each shuffle."""

from importlib import import_module

from gpu_dfrb.measures.registry import MEASURES, Measure, Undefined, custom_measure, look_up

for _module in (
    "overlap",
    "information",
    "pairs",
    "covers",
    "geometry",
    "retrieval",
    "graphs",
    "distances",
):
    import_module(f"{__name__}.{_module}")

__all__ = ["MEASURES", "Measure", "Undefined", "custom_measure", "look_up"]
