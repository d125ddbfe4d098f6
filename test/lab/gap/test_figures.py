import math
from pathlib import Path

import numpy as np
import pytest

from sim2real_ros.inputs.errors import InputError
from sim2real_ros.lab.figures.page import Page
from sim2real_ros.lab.gap.alignment import align, find_alignment
from sim2real_ros.lab.gap.figures import GapTargets, add_to_page, gap_figures
from sim2real_ros.logs.recording import Recording, Series
from sim2real_ros.robot.loading import load_robot

TIME = np.arange(1000) * 0.01
CHIRP = np.sin(TIME**2 / 3)
ARM = """<robot name="arm"><link name="base"/><link name="rod"/><link name="hand"/>
<joint name="j" type="continuous"><parent link="base"/><child link="rod"/><axis xyz="0 0 1"/></joint>
<joint name="f" type="fixed"><parent link="rod"/><child link="hand"/><origin xyz="0.5 0 0"/></joint>
</robot>"""


def log(time=TIME, **columns):
    named = {name.replace("_", ".", 1): Series(time, values + 0 * time) for name, values in columns.items()}
    return Recording(Path("log"), "csv", named)


@pytest.fixture
def arm(tmp_path):
    (tmp_path / "arm.urdf").write_text(ARM)
    return load_robot(tmp_path / "arm.urdf")


def test_a_bias_of_12_mrad_on_half_a_metre_is_6_mm(arm, tmp_path):
    gap = gap_figures(log(j_position=CHIRP, j_current=1), log(j_position=CHIRP + 0.012, j_current=0.75), arm)
    rmse = gap.figures["end_effector_rmse"]
    final = gap.figures["final_positioning"]
    assert (rmse.value, final.value) == pytest.approx((math.sin(0.006),) * 2)
    assert (rmse.basis, rmse.passed, final.passed, gap.passed) == ("hand", True, False, False)
    assert gap.joints["j"]["current"] == {"rmse": 0.25, "mean": -0.25, "largest": 0.25}
    add_to_page(page := Page("gap"), gap)
    page.save(tmp_path / "gap.html")
    assert "MISSED" in (tmp_path / "gap.html").read_text()


def test_what_cannot_be_measured_is_neither_met_nor_missed():
    gap = gap_figures(log(j_position=CHIRP), log(j_position=CHIRP), targets=GapTargets(position_rmse=1e-3))
    for name in ("end_effector_rmse", "force_correlation", "success_gap", "current_rmse"):
        assert (gap.figures[name].value, gap.figures[name].passed) == (None, None)
    assert gap.figures["position_rmse"].passed


def test_a_whole_turn_of_a_continuous_joint_is_no_error(arm):
    gap = gap_figures(log(j_position=CHIRP), log(j_position=CHIRP + math.tau), arm)
    assert gap.figures["position_rmse"].value < 1e-12


def test_a_force_turned_by_30_degrees_and_a_tenth_larger():
    push = 10 + np.sin(math.tau * TIME)
    turned = {"force_x": 1.1 * push * math.cos(math.pi / 6), "force_y": 1.1 * push * 0.5}
    figures = gap_figures(
        log(j_position=CHIRP, force_x=push, force_y=0, force_z=0), log(j_position=CHIRP, force_z=0, **turned)
    ).figures
    assert figures["force_direction"].value == pytest.approx(math.pi / 6)
    assert figures["force_magnitude_rmse"].value == pytest.approx(0.1 * math.sqrt(100.5))
    assert figures["force_correlation"].value == pytest.approx(math.cos(math.pi / 6))


def test_constant_loads_do_not_make_efforts_correlate():
    runs = [
        log(a_position=0, b_position=0, a_effort=50 + wave(math.tau * TIME), b_effort=-50)
        for wave in (np.sin, np.cos)
    ]
    assert gap_figures(*runs).figures["force_correlation"].value == pytest.approx(0, abs=1e-9)


def test_a_step_that_settles_a_tenth_slower_misses_the_timing_target():
    runs = [log(j_command=TIME >= 3, j_position=1 - np.exp(-(TIME - 3).clip(0) / lag)) for lag in (0.2, 0.22)]
    timing = gap_figures(*runs).figures["timing_difference"]
    assert (timing.value, timing.passed) == (pytest.approx(0.1, abs=1e-3), False)


def test_the_success_gap_is_in_points_of_all_trials():
    same = log(j_position=CHIRP)
    trials = [True] * 9 + [False], [True] * 7 + [False] * 3
    assert gap_figures(same, same, success=trials).figures["success_gap"].value == pytest.approx(0.2)


def test_a_slower_loop_on_another_clock_with_lost_rows_aligns_command_by_command():
    kept = np.random.default_rng(1).random(len(TIME)) > 0.1
    slow = log((1.7e9 + 1.05 * TIME)[kept], j_command=CHIRP[kept].round(7), j_position=CHIRP[kept])
    gap = gap_figures(log(j_command=CHIRP, j_position=CHIRP), slow)
    assert gap.alignment == "command by command"
    assert gap.figures["position_rmse"].value < 1e-3
    assert gap.figures["timing_difference"].value == pytest.approx(0.05, abs=2e-3)


def test_alignment_does_not_hide_a_delay_in_the_response():
    late = log(TIME + 50, j_command=CHIRP, j_position=np.interp(TIME - 0.04, TIME, CHIRP))
    moved = align(log(j_command=CHIRP, j_position=CHIRP), late).series("j", "position")
    assert moved.time == pytest.approx(TIME)
    assert moved.values[4:] == pytest.approx(CHIRP[:-4])


def test_commands_that_only_resemble_each_other_align_by_correlation():
    noisy = np.interp(TIME - 1.3, TIME, CHIRP) + np.random.default_rng(2).normal(0, 0.02, len(TIME))
    found = find_alignment(log(j_command=CHIRP), log(TIME + 100, j_command=noisy))
    assert found.method == "correlation of commands"
    assert found.to_other(np.zeros(1))[0] == pytest.approx(101.3, abs=0.005)


def test_a_gait_is_not_slipped_by_whole_strides():
    noise = np.random.default_rng(3).normal(0, 0.02, (2, len(TIME)))
    runs = [
        log(j_command=np.sin(math.tau * (TIME - shift)) + n) for shift, n in zip((0, 0.1), noise, strict=True)
    ]
    assert find_alignment(*runs).to_other(np.zeros(1))[0] == pytest.approx(0.1, abs=0.01)


def test_a_dropout_is_not_bridged():
    kept = (TIME < 4) | (TIME > 6)
    gap = gap_figures(log(j_position=CHIRP), log(TIME[kept], j_position=CHIRP[kept]))
    assert gap.figures["position_rmse"].value == 0


def test_runs_of_different_robots_are_refused():
    with pytest.raises(InputError, match="The first has a; the second has b"):
        gap_figures(log(a_position=0), log(b_position=0))


def test_a_quadruped_has_four_end_effectors_and_an_arm_one(data):
    for file, count in (("go1_playground", 4), ("ur5e", 1)):
        models = [
            load_robot(path)
            for path in sorted((data / "robots" / file).rglob("*.xml"))
            if "<joint" in path.read_text()
        ]
        run = Recording(Path("log"), "csv", {f"{j}.position": Series(TIME, CHIRP) for j in models[0].joints})
        assert len(gap_figures(run, run, models[0]).traces) == count
