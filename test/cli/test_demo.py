"""The demo, from a wheel, outside the checkout."""

import json
import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
from support.command_line import sim2real

pytest.importorskip("rclpy")

pytestmark = [pytest.mark.timeout(1500), pytest.mark.xdist_group("demo")]

ROLES = ("policy", "supervisor", "gates", "logger", "robot")


@pytest.fixture(scope="module")
def output(tmp_path_factory, request):
    """What the demo printed. It runs once, from a wheel."""
    tmp_path = tmp_path_factory.mktemp("demo")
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
    return done.stdout


@pytest.fixture(scope="module")
def page(output):
    """The path at the end of the output."""
    return Path(output.split()[-1])


def test_a_wheel_takes_the_arm_through_every_gate(output):
    sights = (
        "in process: 64 of 64 passed",
        "Cannot approve tethered",
        "passing shadow runs: 0, needs 2",
        "run 2 passed",
        "Cleared for tethered, approved by demo",
        "run 4 passed",
        "Saturated:",
        "Cleared for powered, approved by demo",
        "run 6 passed",
        "Run 7 has started in powered.",
        "The e-stop is latched",
        "A stop is latched, and needs a reset",
        "Reset. Nothing moves until the next start.",
        "The clearance is now tethered: run 7 tripped in powered.",
        "on the graph: 5 of 5 passed",
    )
    assert re.findall("|".join(map(re.escape, sights)), output) == list(sights)


def test_the_demo_ends_by_naming_one_page(output, page):
    assert re.findall(r"\S+\.html", output) == [str(page)]
    assert page.is_file()


def test_the_page_links_to_four_reports_that_exist(page):
    reports = [page.parent / link for link in re.findall(r'href="([^"]+)"', page.read_text())]
    assert [report.name for report in reports] == [
        "run-000002-shadow.html",
        "run-000004-tethered.html",
        "run-000006-powered.html",
        "run-000007-powered.html",
    ]
    assert [report.is_file() for report in reports] == [True] * 4


def test_the_page_shows_each_killed_process_and_the_steps_at_the_gates(page):
    text = page.read_text()
    assert tuple(re.findall(r"SIGKILL of the (\w+) process", text)) == ROLES
    for sight in ("Cannot approve tethered", "Saturated:", "The e-stop is latched", "NaN reaches a clamp"):
        assert sight in text


def test_the_output_and_the_page_say_how_the_demo_was_shortened(output, page):
    for text in (output, page.read_text()):
        assert "Each gate takes 2 runs, in place of the default 5." in text
        assert "sim2real demo --full" in text


def test_the_ledger_that_the_demo_names_passes_its_audit(output):
    ledger = Path(re.search(r"^Ledger: (.*)$", output, re.MULTILINE)[1])
    code, text = sim2real("audit", ledger)
    assert code == 0, text


def test_the_short_drill_is_never_kept_as_the_whole_one(page):
    checks = [json.loads(file.read_text()) for file in page.parent.glob("arm/**/checks/*.json")]
    assert [check["name"] for check in checks] == ["drill-in-process"]
