"""The pictures that changes are planted in."""

import os

import numpy as np
from matplotlib.cbook import get_sample_data
from sklearn.datasets import load_sample_images

from sim2real_ros.logs.images import open_images

os.environ.setdefault("MUJOCO_GL", "osmesa")  # before MuJoCo is imported

COUNT = 48
ROOM = """<mujoco>
  <visual><quality shadowsize="0" offsamples="4"/></visual>
  <asset>
    <texture name="tiles" type="2d" builtin="checker" rgb1=".55 .5 .4" rgb2=".3 .35 .4" width="64" height="64"/>
    <material name="tiles" texture="tiles" texrepeat="10 10"/>
  </asset>
  <worldbody>
    <light pos="1 -1 3" dir="-.3 .3 -1"/>
    <camera name="eye" pos="0 -1.6 1" xyaxes="1 0 0 0 .5 .87" fovy="50"/>
    <geom type="plane" size="4 4 1" material="tiles"/>
    <geom type="box" pos="0 2 1" size="4 .1 2" rgba=".7 .7 .65 1"/>
    {things}
  </worldbody>
</mujoco>"""
FIXED = 30  # things, besides those that move from picture to picture
MOVED = 4


def folder(path):
    """Return a folder's pictures."""
    return [picture.pixels for picture in open_images(path)]


def sample_crops(random):
    """Return crops of scikit-learn's two photographs, a temple and a flower."""
    return crops(load_sample_images().images, random)


def portrait_crops(random):
    """Return crops of Matplotlib's photograph of Grace Hopper."""
    return crops(folder(get_sample_data("grace_hopper.jpg", asfileobj=False)), random)


def crops(photographs, random):
    """Return crops from anywhere in photographs of one size. They vary widely."""
    height, width = photographs[0].shape[:2]
    places = random.integers((0, 0, 0), (len(photographs), height - 168, width - 224), (COUNT, 3))
    return [photographs[which][top : top + 168, left : left + 224].copy() for which, top, left in places]


def room(random, count=COUNT, depth=False, vertical_fov=50, forward=0.0, shake=0.0):
    """Return MuJoCo's pictures of a cluttered room, in which a few things move.

    `forward` moves the camera along its axis, and `shake` by chance for each picture, both in m.
    """
    import mujoco

    layout = np.random.default_rng(0)
    things = []
    for kind in layout.choice(["box", "ellipsoid"], MOVED + FIXED):
        size = " ".join(map(str, layout.uniform(0.04, 0.15, 3)))
        place = " ".join(map(str, layout.uniform((-1.3, -0.6, 0), (1.3, 1.8, 0.6))))
        colour = " ".join(map(str, layout.uniform(0.1, 0.9, 3)))
        things.append(
            f'<body mocap="true" pos="{place}"><geom type="{kind}" size="{size}" rgba="{colour} 1"/></body>'
        )
    model = mujoco.MjModel.from_xml_string(ROOM.format(things="".join(things)))
    model.cam_fovy[0] = vertical_fov
    usual_place = model.cam_pos[0] + forward * np.array([0, 0.87, -0.5])
    data = mujoco.MjData(model)
    pictures = []
    with mujoco.Renderer(model, *((120, 160) if depth else (240, 320))) as renderer:
        if depth:
            renderer.enable_depth_rendering()
        for _ in range(count):
            data.mocap_pos[:MOVED] = random.uniform((-0.7, -0.6, 0.1), (0.7, 0.6, 0.3), (MOVED, 3))
            model.cam_pos[0] = usual_place + random.uniform(-shake, shake, 3)
            mujoco.mj_forward(model, data)
            renderer.update_scene(data, "eye")
            pictures.append(renderer.render())
    return pictures
