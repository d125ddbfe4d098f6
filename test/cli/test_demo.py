"""The demo, from a wheel, outside the checkout."""

import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

pytest.importorskip("rclpy")


@pytest.mark.timeout(1500)
def test_a_wheel_takes_the_arm_through_every_gate(tmp_path, request):
    source = tmp_path / "source"
    site = tmp_path / "site"
    unbuilt = shutil.ignore_patterns(".*", "build", "install", "log", "runs", "*.egg-info", "__pycache__")
    shutil.copytree(request.config.rootpath, source, ignore=unbuilt)
    build = [sys.executable, "-m", "build", "--wheel", "--no-isolation", "--outdir", tmp_path, source]
    subprocess.run(build, check=True, capture_output=True)
    shutil.unpack_archive(next(tmp_path.glob("*.whl")), site, "zip")
    shutil.rmtree(source)

    def run(*words):
        environment = {**os.environ, "PYTHONPATH": str(site)}
        return subprocess.run(
            [sys.executable, *words], cwd=tmp_path, env=environment, capture_output=True, text=True
        )

    assert run("-c", "import sim2real_ros; print(sim2real_ros.__file__)").stdout.startswith(str(site))
    done = run("-m", "sim2real_ros", "demo")
    assert done.returncode == 0, done.stdout + done.stderr
    for sight in ("passing shadow runs: 0, needs 5", "Saturated:", "run 15 passed", "The e-stop is latched"):
        assert sight in done.stdout
    assert [Path(page).is_file() for page in re.findall(r"\S+\.html", done.stdout)] == [True] * 4
