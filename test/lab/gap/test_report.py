"""The text and the pages of `gap` and `identify`, for results whose findings the tests set."""

import dataclasses
import html
import re

import numpy as np
import pytest
from support.injected_faults import Rig

from sim2real_ros.deployment.gap_targets import GapTargets
from sim2real_ros.lab.gap.attribution import measure_gap
from sim2real_ros.lab.gap.causes import Attribution, Cause
from sim2real_ros.lab.gap.figures import gap_figures
from sim2real_ros.lab.gap.report import candidate_rows, cause_rows, gap_page, headline, remedy_rows
from sim2real_ros.lab.identify.data_faults.fault import DataFault
from sim2real_ros.lab.identify.findings import binned_medians
from sim2real_ros.lab.identify.fit import identify
from sim2real_ros.lab.identify.intervals import Estimate
from sim2real_ros.lab.identify.remainder import Remainder
from sim2real_ros.lab.identify.report import identification_page

MARKUP = "<script>$\\x$"
SHIFTED = Cause("center_of_mass", "elbow", 0.6, 0.05, 0.0, "m", 30.0, ("link_length",), "Move it.")
DOUBTED = Cause(
    "gain", MARKUP, 0.3, 96.0, 1.0, "", 48.0, (), "Scale the gains.", doubts=("no motor is that strong",)
)
REPEATED = DataFault("repeated_samples", MARKUP, 0.5, "", "Half of the samples repeat.", "Log each one once.")
TIME = np.linspace(0, 6, 300)
BUMP = Remainder(False, 2e-3, 1e-4, TIME, np.sin(TIME), np.cos(TIME), np.array([]), 2e-3 * np.sin(TIME) ** 8)


@pytest.fixture(scope="module")
def rig(tmp_path_factory):
    return Rig(tmp_path_factory.mktemp("rig"), seconds=6)


@pytest.fixture(scope="module")
def gap(rig):
    clean = measure_gap(rig.log(), rig.robot, rig.drive)
    return dataclasses.replace(clean, attribution=Attribution((), 1.0, 1.0, diagnosis="explained"), traces={})


@pytest.fixture(scope="module")
def twin(rig):
    fitted = identify([rig.log(delay=0.02)], rig.robot, rig.drive, only=["delay"])
    validation = dataclasses.replace(fitted.validation, traces={})
    return dataclasses.replace(fitted, diagnosis="explained", validation=validation)


@pytest.fixture
def saved(tmp_path):
    def save(page):
        page.save(tmp_path / "page.html")
        return re.sub(r'src="[^"]*"', "", (tmp_path / "page.html").read_text())

    return save


def banner(page):
    colour, text = re.search(r'<p class="banner (\w+)">(.*?)</p>', page).groups()
    return colour, html.unescape(text)


def test_a_green_gap_says_what_it_covers_and_which_targets_were_not_judged(gap, saved):
    colour, text = banner(saved(gap_page(gap, "gap")))
    assert colour == "good"
    assert text.startswith("EXPLAINED")
    assert "Not judged: force correlation" in text
    assert "Does not cover" in text


def test_a_gap_with_no_target_is_amber(gap, rig, saved):
    none = GapTargets(**{field.name: None for field in dataclasses.fields(GapTargets)})
    unjudged = dataclasses.replace(gap, figures=gap_figures(rig.log(), rig.log(), rig.robot, targets=none))
    colour, text = banner(saved(gap_page(unjudged, "gap")))
    assert colour == "doubtful"
    assert "Nothing was judged" in text


def test_a_gap_with_a_figure_in_doubt_is_amber(gap, saved):
    guessed = dataclasses.replace(
        gap.figures.figures["end_effector_rmse"], passed=None, doubt="a guessed frame"
    )
    figures = dataclasses.replace(gap.figures, figures={**gap.figures.figures, "end_effector_rmse": guessed})
    colour, text = banner(saved(gap_page(dataclasses.replace(gap, figures=figures), "gap")))
    assert colour == "doubtful"
    assert "Not judged: end-effector RMSE" in text


def test_a_gap_that_meets_its_targets_on_faulty_data_is_amber(gap, saved):
    colour, text = banner(saved(gap_page(dataclasses.replace(gap, data_faults=(REPEATED,)), "gap")))
    assert colour == "doubtful"
    assert "to correct first: repeated_samples" in text


def test_a_partly_explained_gap_shows_its_findings_in_order_and_no_remedy_for_a_candidate(gap, saved):
    found = Attribution((SHIFTED,), 0.4, 0.05, (DOUBTED,), "partly", {MARKUP: BUMP})
    partly = dataclasses.replace(gap, attribution=found, data_faults=(REPEATED,))
    page = saved(gap_page(partly, MARKUP))
    colour, text = banner(page)
    assert colour == "doubtful"
    assert text.startswith("PARTLY EXPLAINED: 35% of the error")
    assert "cannot tell it from link_length" in text
    headings = re.findall("<h2>(.*?)</h2>", page)
    assert headings[:4] == ["Faults in the data", "Causes", "Candidates", "What is left unexplained"]
    assert "against position, velocity, load and time" in page
    assert "Scale the gains" not in page
    assert "<script>" not in page
    assert remedy_rows(partly)[1:] == [("center_of_mass", "First rule out link_length. Move it.")]
    assert candidate_rows(partly)[1][-1] == "no motor is that strong"


def test_a_cause_that_is_smaller_than_the_unknown_is_not_called_leading(gap):
    small = dataclasses.replace(SHIFTED, share=0.05)
    assert "leading" not in headline(dataclasses.replace(gap, attribution=Attribution((small,), 0.95, 0.0)))
    assert "leading" in headline(dataclasses.replace(gap, attribution=Attribution((SHIFTED,), 0.4, 0.0)))


def test_a_cause_is_shown_with_its_second_joint_or_its_moment(gap):
    swap = dataclasses.replace(SHIFTED, mechanism="swap", other_joint="shoulder")
    load = Cause("payload_change", None, 0.3, 0.5, 0.0, "kg", 9.0, (), "", time=6.04)
    rows = cause_rows(dataclasses.replace(gap, attribution=Attribution((swap, load), 0.1, 0.1)))
    assert rows[1][2] == "elbow and shoulder"
    assert rows[2][2:4] == ("the whole robot", "0.5 kg at 6.0 s")


def test_the_line_through_a_remainder_ignores_outliers_and_empty_stretches():
    across = np.r_[np.zeros(5), np.full(5, 30.0)]
    middles, medians = binned_medians(across, np.array([1, 1, 1, 1, 99, 2, 2, 2, 2, -99.0]))
    assert middles[[0, -1]] == pytest.approx([0.5, 29.5])
    assert medians[[0, -1]] == pytest.approx([1, 2])
    assert np.isnan(medians[1:-1]).all()


@pytest.mark.parametrize(
    ("changes", "colour", "words"),
    [
        ({}, "good", "Does not cover: other gains"),
        ({"diagnosis": "partly"}, "doubtful", "PARTLY EXPLAINED"),
        ({"data_faults": (REPEATED,)}, "doubtful", "repeated_samples"),
        (
            {"bodies": {"link": {"mass": Estimate(9, 0, 99, False, True, "kg", None)}}},
            "doubtful",
            "not determine 1",
        ),
    ],
)
def test_a_twin_is_green_only_if_determined_values_explain_sound_data(twin, saved, changes, colour, words):
    shown, text = banner(saved(identification_page(dataclasses.replace(twin, **changes))))
    assert shown == colour
    assert words in text


def test_a_refused_twin_is_red_and_shows_no_value(twin, saved):
    page = saved(identification_page(dataclasses.replace(twin, refusal="The robot walks.")))
    colour, text = banner(page)
    assert colour == "bad"
    assert text.startswith("NO TWIN: The robot walks.")
    assert "95% interval" not in page
    assert "Held-out" not in page
