"""Measure how far the tool's path differs when the IK is solved once for each action, and not at each physics step.

    python tools/ik_substeps.py PANDA_URDF

A weightless Panda in plain MuJoCo, with the gains of Isaac Lab's IK tasks, follows a scripted policy to 20 random
poses. One copy is driven by the deployment's action, and the other by the tests' separate calculation of Isaac Lab's.
"""

import sys
import tempfile
from pathlib import Path

import mujoco
import numpy as np
from scipy.spatial.transform import Rotation

sys.path.insert(0, str(Path(__file__).resolve().parents[1] / "test"))

from support.isaac_ik import HOME, IsaacIk, ik_term, import_panda, observed, panda_env, panda_model
from support.policies import Rig

GOALS = 20
SECONDS = 3.0
PHYSICS_STEP = 0.01  # s
TOOL = {"pos": [0, 0, 0.107], "rot": [0, 0, 0, 1]}
CASES = [  # relative, damping, physics steps for each action
    (True, 0.01, 2),
    (True, 0.01, 5),
    (False, 0.01, 2),
    (False, 0.01, 5),
    (False, 0.45, 5),
]


def servoed(urdf):
    """Return the Panda under implicit position servos, and a function that steps it toward some targets."""
    model = panda_model(urdf)
    model.opt.gravity[:] = 0
    model.opt.timestep = PHYSICS_STEP
    model.dof_damping[:] = 80

    def step(data, targets):
        data.qfrc_applied[:7] = 400 * (targets - data.qpos[:7])
        mujoco.mj_step(model, data)

    return model, step


def path(model, step, term, decimation, goal, runner=None):
    """Return the tool's positions at each action. With no `runner`, the IK is solved at each physics step."""
    isaac = IsaacIk(model, term, 3)
    data = mujoco.MjData(model)
    data.qpos[:] = HOME
    points = []
    for _ in range(round(SECONDS / PHYSICS_STEP / decimation)):
        point, rotation = isaac.pose(data.qpos)
        points.append(point)
        action = np.concatenate([goal[0], goal[1].as_quat()])
        if term["controller"]["use_relative_mode"]:
            action = np.concatenate([goal[0] - point, (goal[1] * rotation.inv()).as_rotvec()])
        isaac.process(action, data.qpos)
        if runner is not None:
            runner.actions.apply(action, data.qpos, runner.inputs.last_action)
        for _ in range(decimation):
            step(data, isaac.apply(data.qpos) if runner is None else runner.request[0, :7])
    return np.array(points)


def main(urdf):
    model, step = servoed(urdf)
    start, orientation = IsaacIk(model, ik_term(body_offset=TOOL), 3).pose(HOME)
    print("command   damping  policy  largest gap  gap at the end")
    for relative, damping, decimation in CASES:
        term = ik_term("pose", relative, controller={"ik_params": {"lambda_val": damping}}, body_offset=TOOL)
        env = panda_env(3, {"arm": term}, {"last": observed("last_action")})
        with tempfile.TemporaryDirectory() as folder:
            weights = np.zeros((6, 6) if relative else (7, 7))
            runner = Rig(import_panda(Path(folder), urdf, env, weights).deployment).runner
        rng = np.random.default_rng(0)
        gaps = []
        for _ in range(GOALS):
            turn = Rotation.from_rotvec(rng.uniform(-0.3, 0.3, 3))
            goal = (start + rng.uniform(-0.15, 0.15, 3), turn * orientation)
            theirs = path(model, step, term, decimation, goal)
            ours = path(model, step, term, decimation, goal, runner)
            gaps.append(1000 * np.linalg.norm(ours - theirs, axis=1))
        name = "relative" if relative else "absolute"
        rate = 1 / (PHYSICS_STEP * decimation)
        print(f"{name}  {damping:7}  {rate:3.0f} Hz  {np.max(gaps):8.2f} mm  {np.max(gaps, 0)[-1]:11.3f} mm")


if __name__ == "__main__":
    main(Path(sys.argv[1]))
