"""What the suite does without the third-party data."""

import os
import shutil
import subprocess
import sys

import pytest
from support.paths import ROOT


@pytest.mark.parametrize(("ci", "status", "summary"), [("", 0, "1 skipped"), ("true", 1, "1 error")])
def test_absent_data_skips_at_a_desk_and_fails_in_ci(tmp_path, ci, status, summary):
    tests = tmp_path / "checkout" / "test"
    (tests / "support").mkdir(parents=True)
    for name in ("conftest.py", "support/__init__.py", "support/paths.py"):
        shutil.copy(ROOT / "test" / name, tests / name)
    (tests / "test_one.py").write_text("def test_one(data):\n    assert data.is_dir()\n")
    environment = {**os.environ, "CI": ci, "PYTEST_DISABLE_PLUGIN_AUTOLOAD": "1"}
    words = [sys.executable, "-m", "pytest", "-q"]
    done = subprocess.run(words, cwd=tests, env=environment, capture_output=True, text=True)
    assert (done.returncode, summary in done.stdout) == (status, True), done.stdout
