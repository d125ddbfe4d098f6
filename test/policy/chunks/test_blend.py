"""The passage from one chunk to the next, for each kind of action. Chunks have 20 actions, so a fade has 10."""

import math

import numpy as np
import pytest
from pytest import approx
from support.chunk_policies import chunked

from sim2real_ros.policy.actions import ActionMapper
from sim2real_ros.policy.chunks.blend import ChunkBlend, Playing, largest_steps

GRIPPER = {"binary": [{"joints": ["c"], "open": 1, "close": 0}]}
TOOL = {"joints": ["a", "b"], "frame": "tip", "command": "pose"}


def blend_of(folder, **action):
    deployment = chunked(folder, np.zeros((3, 3)), action=action)
    policy = deployment.settings.policy
    return ChunkBlend(policy, deployment.setup, ActionMapper(policy, deployment.setup))


def joined(blend, old, new, played=15, skipped=5):
    """The last action of `old` that was played, and then what follows it."""
    playing = Playing(old[played - 1], old[played:], largest_steps(old), old[played - skipped - 1])
    return np.vstack([playing.last, blend.join(playing, new, skipped)])


def steady(*values):
    return np.tile(np.array(values, dtype=float), (20, 1))


def wave(first_step, offset=0.0):
    return offset + 0.3 * np.sin(0.2 * (first_step + np.arange(20)))[:, None] * np.ones(3)


@pytest.mark.parametrize("played", [10, 15, 20])
def test_chunks_that_agree_are_played_unchanged_however_little_they_overlap(tmp_path, played):
    new = wave(played - 5)
    assert joined(blend_of(tmp_path), wave(0), new, played)[1:] == approx(new[5:])


@pytest.mark.parametrize("seed", range(20))
def test_no_step_is_larger_than_those_within_the_chunks_though_they_disagree(tmp_path, seed):
    random = np.random.default_rng(seed)
    skipped = random.integers(1, 11)
    old = wave(seed)
    new = wave(seed + 10, random.uniform(-0.4, 0.4, 3))
    actions = joined(blend_of(tmp_path), old, new, 10 + skipped, skipped)
    assert np.abs(np.diff(actions, axis=0)).max() <= 0.3 * 0.2  # the wave's own steepest step


def test_a_disagreement_that_the_chunks_own_speed_cannot_cover_takes_half_a_chunk(tmp_path):
    actions = joined(blend_of(tmp_path), steady(0, 0, 0), steady(1, 0, 0))[:, 0]
    assert actions[1] == 0  # the edge has no step, as these chunks have none
    assert np.diff(actions).max() == approx(0.1)
    assert actions[12:] == approx(1)


def test_the_blend_never_leaves_the_span_of_the_two_chunks(tmp_path):
    to_the_table = np.minimum(0.1 * np.arange(20), 1.0)[:, None] * np.ones(3)
    assert joined(blend_of(tmp_path), steady(1, 1, 1), to_the_table).max() == approx(1)


@pytest.mark.parametrize("kind", ["position_increment", "effort"])
def test_a_rate_has_followed_the_new_chunk_by_the_end_of_the_fade(tmp_path, kind):
    actions = joined(blend_of(tmp_path, type=kind), steady(1, 1, 1), steady(0, 0, 0))[:, 0]
    assert actions[1] == 1
    assert (np.diff(actions) <= 0).all()
    assert not actions[11:].any()


def test_a_continuous_joint_goes_the_short_way_round(tmp_path):
    angles = joined(blend_of(tmp_path, scale=2), steady(0, 0, 1.55), steady(0, 0, -1.55))[:, 2] * 2
    assert np.cos(angles).max() < math.cos(3.09)


def test_a_quaternion_and_its_negative_are_one_orientation(tmp_path):
    blend = blend_of(tmp_path, joints=["a", "b"], ik=[{**TOOL, "relative": False}])
    actions = joined(blend, steady(1, 0, 0, 0.6, 0.8, 0, 0), steady(1, 0, 0, -0.6, -0.8, 0, 0))
    assert actions[1:, 3:] == approx(np.tile([-0.6, -0.8, 0, 0], (15, 1)))


def test_a_first_chunk_fades_in_from_the_hold_or_the_tools_first_pose_and_a_rate_begins_at_once(tmp_path):
    chunk = 0.01 * np.arange(20)[:, None] * np.ones(3)
    weight = 3 / 11**2 - 2 / 11**3
    actions = blend_of(tmp_path, scale=2, types={"b": "position_increment"}).start(chunk, 5)
    assert actions[0] == approx([0.05, 0.05, 0.15 - 0.1 * weight])  # a and c rest at 0.1 and 0.3
    assert actions[10:] == approx(chunk[15:])
    for relative, expected in ((False, 0.05 * weight), (True, 0.05)):
        ik = [{**TOOL, "command": "position", "relative": relative}]
        assert blend_of(tmp_path, joints=["a", "b"], ik=ik).start(chunk, 5)[0] == approx([expected] * 3)


def closing_at(step):
    chunk = steady(0, 0, 1)
    chunk[step:, 2] = -1
    return chunk


def test_a_gripper_follows_the_new_chunk_at_once(tmp_path):
    actions = joined(blend_of(tmp_path, **GRIPPER), steady(0, 0, 1), closing_at(7))
    assert actions[:, 2].tolist() == [1] * 3 + [-1] * 13


def test_a_gripper_that_has_just_closed_does_not_open_to_close_again(tmp_path):
    blend = blend_of(tmp_path, **GRIPPER)
    assert (joined(blend, closing_at(13), closing_at(8))[:, 2] == -1).all()
    # This chunk saw it closed, and lets go on purpose.
    assert joined(blend, closing_at(2), closing_at(8))[:5, 2].tolist() == [-1, 1, 1, 1, -1]
    assert joined(blend, closing_at(13), steady(0, 0, 1))[1, 2] == 1
