"""A simulated camera's timing, flaws and faults. Expected values are worked out by hand."""

import contextlib
import math
import threading
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from support.watchers import ABOVE, COLOR, DEPTH, frames_of, needs_opengl, picture, watch, watcher

from sim2real_ros.inputs.errors import InputError
from sim2real_ros.sim.robot import SimulatedRobot

LARGE = {"size": [128, 96]}


def test_a_frame_is_exposed_at_the_first_tick_of_each_period_and_arrives_after_its_latency(tmp_path):
    frames = frames_of(watcher(tmp_path, {**DEPTH, "rate": 30}, {"latency": 0.05}), ticks=20)
    assert [frame.stamp for _, frame in frames] == pytest.approx([0, 0.04, 0.07, 0.1, 0.14])
    assert [arrival - frame.stamp for arrival, frame in frames] == pytest.approx([0.05] * 5)


def test_a_late_frame_shows_the_moment_of_its_exposure(tmp_path):
    robot = SimulatedRobot(watcher(tmp_path, DEPTH, {"latency": 0.03}))
    assert watch(robot, 1) == []
    robot.physics.reset(np.array([1.0]))
    [(_, frame)] = watch(robot, 3)
    assert frame.pixels[11, 15] == pytest.approx(3)


def test_depth_noise_is_a_share_of_the_depth(tmp_path):
    depths = picture(tmp_path, DEPTH | LARGE, {**ABOVE, "noise": 0.05})
    assert depths.mean() == pytest.approx(2, abs=0.003)
    assert depths.std() == pytest.approx(0.1, rel=0.03)


def test_holes_cover_their_share_and_leave_the_rest(tmp_path):
    depths = picture(tmp_path, DEPTH | LARGE, {**ABOVE, "holes": 0.3})
    assert np.isnan(depths).mean() == pytest.approx(0.3, abs=0.05)
    assert depths[~np.isnan(depths)] == pytest.approx(2)


def test_blur_spreads_an_edge_as_a_gaussian_and_leaves_the_sky_out(tmp_path):
    screen = '<geom type="box" pos="1.1 5 0" size=".1 5 9"/>'  # it fills the left half, 1 m away
    depths = picture(tmp_path, DEPTH | LARGE, {"blur": 2, "sees_robot": False}, outside=screen)
    beyond_edge = np.arange(-3.5, 4) / 2  # in standard deviations
    assert depths[48, 60:68] == pytest.approx([2 + math.erf(x / 2**0.5) for x in beyond_edge], abs=0.01)
    assert depths[31:33, 100] == pytest.approx([math.inf, 3])


@needs_opengl
def test_a_stop_halves_the_light_and_colour_noise_is_a_share_of_white(tmp_path):
    cameras = {name: COLOR | LARGE | {"topic": name} for name in ("eye", "dark", "noisy")}
    flaws = {"dark": {"camera": "eye", "exposure": -1}, "noisy": {"camera": "eye", "noise": 0.02}}
    deployment = watcher(tmp_path, COLOR | LARGE, policy={"cameras": cameras}, simulation={"cameras": flaws})
    wall = {frame.plan.name: frame.pixels[34:62, 52:80].astype(float) for _, frame in frames_of(deployment)}
    assert (wall["dark"] / wall["eye"]) ** 2.2 == pytest.approx(0.5, abs=0.02)
    assert np.std(wall["noisy"] - wall["eye"]) == pytest.approx(5.1, rel=0.05)


def test_flaws_follow_from_the_seed_and_differ_from_frame_to_frame(tmp_path):
    deployment = watcher(tmp_path, DEPTH, {**ABOVE, "noise": 0.01, "holes": 0.1})
    first, again, other = (
        [frame.pixels.tobytes() for _, frame in frames_of(deployment, 9, seed)] for seed in (1, 1, 2)
    )
    assert first == again
    assert len({*first, *other}) == 6


def test_a_run_gets_the_same_frames_however_long_the_robot_waited_for_it(tmp_path):
    deployment = watcher(tmp_path, {**DEPTH, "rate": 30}, {**ABOVE, "noise": 0.01, "latency": 0.03})

    def frames_after(ticks):
        robot = SimulatedRobot(deployment)
        watch(robot, ticks)
        robot.reset(tethered=False)
        began = robot.time
        return [(round(frame.stamp - began, 6), frame.pixels.tobytes()) for _, frame in watch(robot, 20)]

    assert frames_after(2) == frames_after(13)


@pytest.mark.parametrize("compressed", [False, True])
@pytest.mark.parametrize("camera", [DEPTH, pytest.param(COLOR, marks=needs_opengl)])
def test_a_still_scene_never_gives_the_same_frame_twice_in_a_row(tmp_path, camera, compressed):
    frames = frames_of(watcher(tmp_path, {**camera, "compressed": compressed}, ABOVE), ticks=20)
    received = np.array([frame.as_received() for _, frame in frames], float)
    assert np.diff(received, axis=0).reshape(4, -1).any(axis=1).all()


def test_a_fault_lasts_until_it_is_taken_away(tmp_path):
    robot = SimulatedRobot(watcher(tmp_path, DEPTH, {**ABOVE, "noise": 0.01}))
    [(_, last)] = watch(robot, 4)
    robot.cameras.set_fault("eye", "frozen")
    frozen = [frame for _, frame in watch(robot, 8)]
    assert [frame.stamp for frame in frozen] == pytest.approx([0.04, 0.08])
    assert all(np.array_equal(frame.pixels, last.pixels) for frame in frozen)
    robot.cameras.set_fault(None, "silent")
    assert watch(robot, 8) == []
    robot.cameras.set_fault("eye", "none")
    [(_, frame)] = watch(robot, 4)
    assert not np.array_equal(frame.pixels, last.pixels)
    with pytest.raises(InputError, match=r"No camera 'eyes' is simulated.*eye"):
        robot.cameras.set_fault("eyes", "black")


def test_with_a_worker_a_slow_picture_holds_nothing_up_and_costs_frames(tmp_path):
    robot = SimulatedRobot(watcher(tmp_path))
    go_on = threading.Event()
    with ThreadPoolExecutor(1) as worker, contextlib.ExitStack() as cleanup:
        cleanup.callback(go_on.set)
        worker.submit(go_on.wait)
        assert [robot.cameras.read(now, now, worker) for now in (0, 0.04, 0.08)] == [[], [], []]
        go_on.set()
    assert [frame.stamp for frame in robot.cameras.read(0.09, 0.09)] == [0, 0.09]
