"""The source folders stay small enough to survey, and the import paths of the first release keep working."""

import subprocess
import sys
from collections import Counter

import pytest

from etl.old_paths import MOVED
from tests.conftest import ROOT

MOST_MODULES = 18
MOST_MODULES_AT_THE_TOP = {"tunescope": 3, "etl": 10}


@pytest.mark.parametrize("package", ["dashboard", "etl", "tunescope"])
def test_no_folder_has_too_many_modules(package):
    counts = Counter(file.parent.relative_to(ROOT).as_posix() for file in (ROOT / package).rglob("*.py"))
    assert package in counts
    crowded = {name: count for name, count in counts.items() if count > MOST_MODULES_AT_THE_TOP.get(name, MOST_MODULES)}
    assert crowded == {}, "Group the modules of these folders into packages by topic."


@pytest.mark.parametrize("package", ["dashboard", "etl"])
def test_every_old_path_imports_in_a_new_interpreter(package):
    paths = [path for path in MOVED if path.startswith(f"{package}.")]
    assert paths
    script = f"import sys, {', '.join(paths)}; print('dashboard' in sys.modules)"
    printed = subprocess.check_output([sys.executable, "-c", script], cwd=ROOT, text=True)
    assert printed.strip() == str(package == "dashboard")
