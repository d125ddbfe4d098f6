"""A run with a predictor passes only with a delay that it was trained for. The made-up stamps show 0.125 s."""

import pytest
from support.made_up_logs import NAN, log_of

from sim2real_ros.gates.verdict import judge

ADVICE = "(the predictor was trained for no more. Shorten the delay, or train one with a longer --delay)"


def verdict(inferred, mode="powered", longest=0.2, twin=0.0):
    criteria = {"max_delay": longest, "twin_delay": twin}
    return judge(log_of(mode, policy={"part.predictor.delay": inferred}, criteria=criteria))


def test_a_delay_that_no_stamp_shows_fails_once_it_is_past_the_trained_one():
    assert verdict((0.2,)).passed
    assert verdict((0.201,)).failures == [
        f"delay that the predictor inferred: 0.201 s, needs at most 0.2 s {ADVICE}"
    ]


@pytest.mark.parametrize("mode", ["shadow", "tethered", "powered"])
def test_the_stamps_delay_is_held_to_the_trained_one_in_every_mode(mode):
    assert verdict((0.0,), mode, longest=0.125).passed
    assert verdict((0.0,), mode, longest=0.12).failures == [
        f"delay by the stamps: 0.125 s, needs at most 0.12 s {ADVICE}"
    ]


def test_the_margin_covers_the_longer_of_the_stamps_delay_and_the_inferred_one_less_the_twins():
    assert verdict((0.1,)).latency == 0.125
    assert verdict((0.1875,)).latency == 0.1875
    assert verdict((0.1875,), twin=0.03125).latency == 0.15625


def test_the_inferred_delay_is_the_median_of_the_cycles_that_have_one():
    assert verdict([NAN] * 6 + [0.13, 0.15, 0.9]).latency == 0.15


@pytest.mark.parametrize(("inferred", "mode"), [((NAN,), "powered"), ((0.9,), "shadow")])
def test_a_robot_that_stands_still_or_is_in_shadow_is_judged_by_the_stamps_alone(inferred, mode):
    found = verdict(inferred, mode)
    assert (found.passed, found.latency) == (True, 0.125)
    assert [figure.name for figure in found.figures if "delay" in figure.name] == ["delay by the stamps"]
