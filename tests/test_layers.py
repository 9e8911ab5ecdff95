"""Imports run one way, those inside functions too."""

import ast
import inspect
from collections import Counter
from graphlib import TopologicalSorter
from pathlib import Path

import pytest

import gpu_dfrb as dfrb
from gpu_dfrb.options import Options

ROOT = Path(__file__).resolve().parents[1]
LAYERS = (
    ("errors", "choices", "wording"),
    ("options", "backends"),
    ("data",),
    ("io",),
    ("measures",),
    ("inference",),
    ("baselines",),
    ("targets",),
    ("engine",),
    ("results",),
    ("api",),
    ("estimators", "metrics", "plots"),
    ("show",),
    ("cli",),
    ("__main__",),
)
"""A folder or module imports only those above it."""


def imports_in(folder):
    """From each module to those that it names."""
    paths = {
        ".".join(path.relative_to(folder.parent).with_suffix("").parts).removesuffix(
            ".__init__"
        ): path
        for path in folder.rglob("*.py")
    }
    found = {name: set() for name in paths}
    for name, path in paths.items():
        for node in ast.walk(ast.parse(path.read_text())):
            if isinstance(node, ast.Import):
                found[name].update(alias.name for alias in node.names)
            elif isinstance(node, ast.ImportFrom):
                members = (f"{node.module}.{alias.name}" for alias in node.names)
                found[name].update(one if one in paths else node.module for one in members)
    return found


LIBRARY = imports_in(ROOT / "gpu_dfrb")
del LIBRARY["gpu_dfrb"]  # It loads each name on first use.


def test_a_layer_imports_only_those_above_it():
    depths = {name: depth for depth, layer in enumerate(LAYERS) for name in layer}
    upward = [
        (module, other)
        for module, others in LIBRARY.items()
        for other in others & set(LIBRARY)
        if depths[other.split(".")[1]] > depths[module.split(".")[1]]
    ]
    assert upward == []


def test_no_modules_import_each_other():
    TopologicalSorter(LIBRARY).prepare()  # It raises CycleError, which names the modules.


def test_the_kernels_and_the_library_keep_their_distance():
    of_kernels = set().union(*imports_in(ROOT / "kernels" / "dfrb_kernels").values())
    assert [name for name in of_kernels if name.startswith("gpu_dfrb")] == []
    internals = tuple(f"dfrb_kernels.{name}." for name in ("reference", "cpu", "cuda", "serial"))
    assert [name for name in set().union(*LIBRARY.values()) if name.startswith(internals)] == []


TAKING_OPTIONS = (
    "evaluate evaluate_many compare per_cluster recall_curve variance_study variance_sweep"
)


@pytest.mark.parametrize("name", [*TAKING_OPTIONS.split(), "make_scorer"])
def test_options_are_shown_and_slips_are_named(name):
    function = getattr(dfrb, name)
    assert set(inspect.signature(function).parameters) > set(Options.__annotations__)
    with pytest.raises(TypeError, match=rf"^{name}\(\) takes no 'stratum'. Did you mean 'strata'"):
        function(stratum=[0, 1])


def test_a_class_name_means_one_thing():
    paths = [*(ROOT / "gpu_dfrb").rglob("*.py"), *(ROOT / "kernels").rglob("*.py")]
    nodes = [node for path in paths for node in ast.parse(path.read_text()).body]
    names = Counter(node.name for node in nodes if isinstance(node, ast.ClassDef))
    assert [name for name, count in names.items() if count > 1 and name[0] != "_"] == []
