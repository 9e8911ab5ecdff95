"""Every target, baseline and measure. A file in their folders registers its own by being there."""

from importlib import import_module
from pkgutil import iter_modules

from gpu_dfrb import baselines, targets
from gpu_dfrb.baselines.baseline import BASELINES
from gpu_dfrb.measures import MEASURES
from gpu_dfrb.targets.target import TARGETS

for _folder in (baselines, targets):
    for _module in iter_modules(_folder.__path__, f"{_folder.__name__}."):
        import_module(_module.name)

KINDS = sorted(TARGETS.values(), key=lambda kind: (kind.position, kind.family))
"""The kinds of target, in the order in which they score a clustering."""

__all__ = ["BASELINES", "KINDS", "MEASURES", "TARGETS"]
