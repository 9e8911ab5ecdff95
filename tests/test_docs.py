"""The manual's examples run, and its links and lists are whole."""

import doctest
import re
import shlex
from importlib import import_module
from pathlib import Path

import pytest

import api_reference
import gpu_dfrb as dfrb

ROOT = Path(__file__).resolve().parents[1]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]


def anchors_of(page):
    headings = re.findall(r"^#+ (.*)", page.read_text(encoding="utf-8"), re.MULTILINE)
    return [re.sub(r"[^\w -]", "", heading).lower().replace(" ", "-") for heading in headings]


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_examples_and_links(page, cli):
    text, names = page.read_text(encoding="utf-8"), {}
    for language, code in re.findall(r"```(python|console)\n(.*?)```", text, re.DOTALL):
        if language == "python":
            exec(compile(code, page.name, "exec"), names)
        for command in re.findall(r"^\$ gpu-dfrb (.*)", code, re.MULTILINE):
            assert cli(*shlex.split(command))[0] == 0, command
    for path, anchor in re.findall(r"\]\(([^)#]*)#?([^)]*)\)", text):
        target = page.parent / path if path else page
        assert target.exists(), path
        if anchor:
            assert anchor in anchors_of(target), (path, anchor)


@pytest.mark.parametrize("module", ["api.evaluation", "api.weighting"])
def test_docstring_examples(module):
    outcome = doctest.testmod(import_module(f"gpu_dfrb.{module}"))
    assert outcome.attempted and not outcome.failed


def test_the_reference_is_current():
    assert api_reference.PAGE.read_text(encoding="utf-8") == api_reference.page()


def test_the_readme_shows_real_output(cli):
    (sample,) = re.findall(r"```text\n(.*?)```", PAGES[0].read_text(encoding="utf-8"), re.DOTALL)
    printed = [line.split() for line in cli("demo")[1].splitlines()]
    for words in map(str.split, sample.splitlines()):
        assert words in [line[: len(words)] for line in printed]


def test_every_measure_and_public_name_is_documented():
    text = "".join(page.read_text(encoding="utf-8") for page in PAGES if page.stem != "api")
    assert [name for name in dfrb.MEASURES if f"`{name}`" not in text] == []
    assert [name for name in dfrb.__all__ if not hasattr(dfrb, name)] == []
    assert [name for name in dfrb.__all__ if name not in text] == []


def test_guides_on_public_data(data, cli):
    for name in ("dlpfc", "banking77", "classic4"):
        Path(name).symlink_to(data / name)
    text = "".join(page.read_text(encoding="utf-8") for page in PAGES if page.stem != "extending")
    names = {}
    exec("".join(re.findall(r"```py\n(.*?)```", text, re.DOTALL)), names)
    assert len(names["layers"].clusters) == 7 and len(names["ranked"]) == 5
    assert len(names["methods"].tied) == 5
