"""A scene's look changes within its ranges, and its physics does not."""

import mujoco
import numpy as np
import pytest

from sim2real_ros.inputs.errors import InputError
from sim2real_ros.sim.mujoco.appearance import Appearance, AppearanceRanges, prepare_appearance

SCENE = """<mujoco><asset><material name="blue" rgba="0 0 1 1"/></asset><worldbody>
<light dir="0 0 -1" diffuse="0.5 0.5 0.5"/><geom name="floor" type="plane" size="1 1 1" material="blue"/>
<body name="cup" pos="0 0 0.2"><freejoint/><geom size="0.1" rgba="1 0 0 1"/>
<body><geom size="0.02" pos="0.1 0 0" rgba="0 1 0 0.5"/></body></body></worldbody></mujoco>"""
COLORS = [[0, 0, 1, 1], [1, 0, 0, 1], [0, 1, 0, 0.5]]
WIDE = AppearanceRanges((0.2, 2), 0.5, 1.0, lamps=1, color=1, texture=1)


def drawn(ranges, seeds=(0,)):
    spec = mujoco.MjSpec.from_string(SCENE)
    prepare_appearance(spec)
    model = spec.compile()
    appearance = Appearance(model, ranges)
    for seed in seeds:
        appearance.draw(np.random.default_rng(seed))
    return model


def test_the_default_ranges_leave_the_look_of_the_file():
    model = drawn(AppearanceRanges())
    assert model.geom_rgba.tolist() == COLORS
    assert model.geom_matid.tolist() == [0, -1, -1]
    assert model.light_active.tolist() == [True, False, False]
    assert model.light_diffuse[0].tolist() == [0.5] * 3
    assert model.light_dir[0].tolist() == [0, 0, -1]


def test_a_draw_depends_on_its_seed_and_not_on_the_draws_before():
    first = drawn(WIDE, [1])
    again = drawn(WIDE, [5, 6, 1])
    other = drawn(WIDE, [2])
    for field in ("geom_rgba", "geom_matid", "light_diffuse", "light_dir"):
        assert np.array_equal(getattr(first, field), getattr(again, field))
        assert not np.array_equal(getattr(first, field), getattr(other, field))


def test_lights_and_colours_stay_within_their_ranges():
    model = drawn(AppearanceRanges(light=(0.4, 0.6), light_direction=0.3, color=0.25), [3])
    assert 0.2 <= model.light_diffuse[0, 0] <= 0.3
    assert np.cos(0.3) <= -model.light_dir[0, 2] < 1
    assert 0 < np.abs(model.geom_rgba - COLORS).max() <= 0.25
    assert model.geom_rgba[:, 3].tolist() == [1, 1, 0.5]


def test_a_kept_body_and_those_below_it_keep_their_look():
    model = drawn(AppearanceRanges(color=1, texture=1, keep=("cup",)))
    assert model.geom_rgba[1:].tolist() == COLORS[1:]
    assert model.geom_matid[1:].tolist() == [-1, -1]
    assert model.material(model.geom_matid[0]).name.startswith("#flat pattern")


def test_an_unknown_name_to_keep_is_refused():
    with pytest.raises(InputError, match=r"keep: 'cap' is no body or geom.*Did you mean 'cup'"):
        drawn(AppearanceRanges(keep=("cap",)))


def test_the_physics_is_that_of_the_file():
    ends = []
    for model in (drawn(WIDE), mujoco.MjModel.from_xml_string(SCENE)):
        data = mujoco.MjData(model)
        mujoco.mj_step(model, data, 300)
        ends.append(data.qpos.tolist())
    assert ends[0] == ends[1]
