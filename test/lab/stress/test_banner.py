"""The banner of a stress test's page, for results that the tests set."""

import dataclasses
import re
from pathlib import Path

import pytest

from sim2real_ros.deployment.loading import load_deployment
from sim2real_ros.examples import example_path
from sim2real_ros.lab.randomize.randomization import Randomization
from sim2real_ros.lab.stress.axes import StressAxis
from sim2real_ros.lab.stress.boundaries import Stress, Sweep
from sim2real_ros.lab.stress.report import StressReport
from sim2real_ros.lab.trials.cases import CaseResult, Study

PASSED = CaseResult(10.0, 0.001, "")
FAILED = CaseResult(2.0, 0.1, "It missed its goal.")
PAYLOAD = StressAxis("payload", "kg", "", 0.0, 4.0, 1.0, {}, None, 1.5)  # the ranges reach 1.5 kg


@pytest.fixture(scope="module")
def study():
    return Study(load_deployment(example_path("example:arm")), Randomization(1))


def banner(study, folder, fails_from=3, draws=(PASSED,)):
    sweep = Sweep(PAYLOAD, {kg: {0: PASSED if kg < fails_from else FAILED} for kg in range(5)})
    report = StressReport(study, Stress({"payload": sweep}, dict(enumerate(draws))), "sim2real stress", None)
    report.page().save(folder / "page.html")
    return re.search(r'<p class="banner (\w+)">(.*?)</p>', (folder / "page.html").read_text()).groups()


def test_a_green_banner_names_the_simulation_the_twin_and_the_range_that_was_swept(study, tmp_path):
    twin = dataclasses.replace(study, randomization=Randomization(1, calibration=Path("twin.yaml")))
    colour, text = banner(twin, tmp_path)
    assert colour == "good"
    assert "simulated in mujoco, on the model arm.urdf, with the calibration twin.yaml" in text
    assert "payload 0 to 4 kg" in text
    assert "Does not cover: the real robot" in text


@pytest.mark.parametrize(
    ("results", "colour", "words"),
    [
        ({"fails_from": 0}, "bad", "The nominal robot fails already"),
        ({"fails_from": 1}, "doubtful", "within the randomized range of: payload"),
        ({"draws": (PASSED, FAILED)}, "doubtful", "fails on 1 of the randomized models"),
        ({"draws": ()}, "doubtful", "No randomized model was run"),
    ],
)
def test_a_failure_within_the_ranges_or_a_thin_test_is_not_green(study, tmp_path, results, colour, words):
    shown, text = banner(study, tmp_path, **results)
    assert shown == colour
    assert words in text
