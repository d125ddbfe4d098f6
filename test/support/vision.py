"""A small scene with a red cube on a table, for the perception stage."""

import dataclasses

from sim2real_ros.lab.vision.task import Task

# The frame `base` is at (1, 2, 0), and a quarter turn about z. In it, the cube is at (0.45, 0.1, 0.04).
TABLE = """<mujoco><compiler angle="radian"/><default><geom contype="0" conaffinity="0"/></default><worldbody>
  <light pos="0 0 4" dir="0.2 0.3 -1" directional="true" diffuse=".5 .5 .5"/>
  <geom name="floor" type="plane" pos="0 0 -0.7" size="0 0 1" rgba=".2 .2 .3 1"/>
  <body name="base" pos="1 2 0" euler="0 0 1.5707963267948966">
    <geom name="table" type="box" pos="0.5 0 -0.05" size="0.3 0.35 0.05" rgba=".6 .6 .5 1"/>
    <camera name="eye" pos="0.5 0 1" fovy="53.130102354"/>
    <body name="cube" pos="0.45 0.1 0.04"><geom type="box" size="0.04 0.04 0.04" rgba="1 0 0 1"/></body>
    <body name="post">
      <joint name="pan" axis="0 0 1" range="-2 2" actuatorfrcrange="-50 50"/>
      <inertial pos="0 0 0.1" mass="1" diaginertia=".1 .1 .1"/><geom size="0.05" pos="0 0 0.1"/>
      <camera name="wrist" pos="0.5 0 1"/>
    </body>
  </body>
  {more}
</worldbody><actuator><motor joint="pan"/></actuator></mujoco>"""
LOW = (0.25, -0.3, 0.04)
HIGH = (0.75, 0.3, 0.04)


def table_task(folder, more="", **changes):
    """The camera looks straight down from 0.96 m over the cube's centre, with a focal length of 2 half heights."""
    (folder / "table.xml").write_text(TABLE.format(more=more))
    task = Task(folder / "table.xml", "eye", "cube", LOW, HIGH, size=(128, 96), frame="base")
    return dataclasses.replace(task, **changes)
