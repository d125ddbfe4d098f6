import mujoco
import numpy as np
import pytest

from sim2real_ros.lab.identify.rigid_body import GRAVITY, INERTIA, LOAD, SLOPE, inertial_vector, regressors
from sim2real_ros.robot.calibration import BodyTwin
from sim2real_ros.sim.mujoco.calibration import calibrated_inertial

# A branch, a slide, two joints in one body, offset anchors, a welded body and gravity compensation.
TREE = """<mujoco><default><geom type="box" size=".05 .1 .2" pos=".1 .02 -.05" euler="10 20 30" contype="0"/></default>
<worldbody><body pos="0 .1 1" euler="20 0 40"><joint axis="0 1 1" pos=".02 0 .1" ref="15"/><geom/>
  <body pos=".3 0 0" gravcomp="0.4"><joint type="slide" axis="1 0 .3"/><joint axis="1 0 0" pos="0 .1 0"/><geom/>
    <body pos="0 .2 0" euler="0 70 0"><geom/><body pos=".1 0 0"><joint axis="0 1 0"/><geom/></body></body></body>
  <body pos="-.2 0 0"><joint axis="0 0 1"/><geom/></body>
</body></worldbody></mujoco>"""


def test_the_tables_agree_with_mujocos_inverse_dynamics():
    model = mujoco.MjModel.from_xml_string(TREE)
    data = mujoco.MjData(model)
    motion = np.random.default_rng(0).normal(size=(3, 4, model.nv))
    tables = np.zeros((model.nv, 4, 4))
    for body, joint, terms in regressors(model, motion):
        tables[joint] += np.tensordot(
            inertial_vector(*calibrated_inertial(model, body, BodyTwin())), terms, 1
        )

    def torque(q, v, a):
        data.qpos[:] = q
        data.qvel[:] = v
        data.qacc[:] = a
        mujoco.mj_inverse(model, data)
        return data.qfrc_inverse.copy()

    for sample, (q, v, a) in enumerate(motion.swapaxes(0, 1)):
        table = tables[..., sample]
        still = np.zeros(model.nv)
        assert table[:, INERTIA] * a + table[:, LOAD] == pytest.approx(torque(q, v, a))
        for joint, unit in enumerate(np.eye(model.nv)):
            assert table[joint, INERTIA] == pytest.approx((torque(q, v, a + unit) - torque(q, v, a))[joint])
            moved = (torque(q + 0.7 * unit, still, still) - torque(q, still, still))[joint]
            assert table[joint, SLOPE] * np.sin(0.7) + table[joint, GRAVITY] * (
                np.cos(0.7) - 1
            ) == pytest.approx(moved, abs=1e-9)
