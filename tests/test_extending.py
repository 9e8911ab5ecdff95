"""The manual's target and baseline work everywhere, once their two files are in the package."""

import re
import shutil
import subprocess
import sys
from pathlib import Path

import gpu_dfrb as dfrb

TESTS = Path(__file__).parent


def test_each_is_one_new_file(tmp_path):
    shutil.copytree(Path(dfrb.__file__).parent, tmp_path / "gpu_dfrb")
    page = (TESTS.parent / "docs" / "extending.md").read_text(encoding="utf-8")
    files = re.findall(r"```py\n# (gpu_dfrb/\S+)\n(.*?)```", page, re.DOTALL)
    assert len(files) == 2
    for name, code in files:
        (tmp_path / name).write_text(code, encoding="utf-8")
    shutil.copy(TESTS / "extended_use.py", tmp_path)
    ran = subprocess.run(
        [sys.executable, "extended_use.py"], cwd=tmp_path, capture_output=True, text=True
    )
    assert ran.returncode == 0, ran.stderr
