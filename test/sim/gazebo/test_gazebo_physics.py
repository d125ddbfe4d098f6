"""Real Gazebo, against figures worked out by hand and against MuJoCo."""

import contextlib
import importlib.util
import json
import re

import numpy as np
import pytest
from support.gazebo import needs_gazebo

from sim2real_ros.cli import main
from sim2real_ros.deployment.loading import load_deployment
from sim2real_ros.examples import example_path
from sim2real_ros.inputs.errors import InputError
from sim2real_ros.robot.calibration import BodyTwin, Calibration, ContactTwin, JointTwin
from sim2real_ros.robot.command import KD, KP, POSITION, new_command
from sim2real_ros.sim.engines import open_physics
from sim2real_ros.sim.robot import SimulatedRobot

pytestmark = needs_gazebo()
G = 9.81
# A 4 kg slab that stands on a pad, and carries a wheel of 0.02 kg·m² on an upright axle.
PUCK = """<robot name="puck">
  <link name="slab"><inertial><mass value="4"/><inertia ixx="1" iyy="1" izz="1" ixy="0" ixz="0" iyz="0"/></inertial>
    <visual><geometry><mesh filename="package://gone/slab.dae"/></geometry></visual></link>
  <link name="pad"><collision><geometry><box size="0.6 0.6 0.1"/></geometry></collision>
    <inertial><mass value="0.5"/><inertia ixx="0.01" iyy="0.01" izz="0.01" ixy="0" ixz="0" iyz="0"/></inertial></link>
  <joint name="glue" type="fixed"><parent link="slab"/><child link="pad"/><origin xyz="0 0 -0.1"/></joint>
  <link name="wheel"><inertial><mass value="0.5"/><inertia ixx="0.01" iyy="0.01" izz="0.02" ixy="0" ixz="0" iyz="0"/>
    </inertial></link>
  <link name="rim"/>
  <joint name="axle" type="revolute"><parent link="slab"/><child link="wheel"/><origin xyz="0 0 0.1"/>
    <axis xyz="0 0 1"/><limit lower="-50" upper="50" effort="5" velocity="2"/></joint>
  <joint name="spoke" type="fixed"><parent link="wheel"/><child link="rim"/><origin xyz="0.2 0 0"/></joint>
  <gazebo><plugin name="classic" filename="libgazebo_ros_control.so"/></gazebo>
</robot>"""
SDF_WHEEL = """<sdf version="1.9"><model name="wheel"><pose>5 5 5 0 0 1</pose>
  <link name="slab"><pose degrees="true">0 0 1 0 0 90</pose></link>
  <link name="wheel"><pose relative_to="slab">0.1 0 0.1 0 0 0</pose>
    <inertial><mass>2</mass><inertia><ixx>0.01</ixx><iyy>0.01</iyy><izz>0.01</izz></inertia></inertial></link>
  <joint name="axle" type="revolute"><parent>slab</parent><child>wheel</child><pose>-0.1 0 0 0 0 0</pose>
    <axis><xyz>0 0 1</xyz><limit><lower>-9</lower><upper>9</upper><effort>5</effort><velocity>2</velocity></limit>
  </axis></joint><frame name="rim" attached_to="wheel"><pose>0.1 0 0 0 0 0</pose></frame></model></sdf>"""
STAGE = """<sdf version="1.6"><world name="stage">
  <physics name="p" type="ode"><max_step_size>0.002</max_step_size></physics>
  <include><uri>model://platform</uri></include>
  <model name="crate"><pose>0.6 0 0.3 0 0 0</pose><link name="crate"><collision name="crate">
    <geometry><box><size>0.2 0.2 0.2</size></box></geometry></collision></link></model></world></sdf>"""
PLATFORM = """<sdf version="1.6"><model name="platform"><static>true</static><link name="top"><collision name="top">
  <geometry><box><size>9 9 0.4</size></box></geometry></collision></link></model></sdf>"""


def puck(folder, floating=True, text=PUCK, name="puck.urdf", kd=0.1, **simulation):
    (folder / name).write_text(text)
    settings = {
        "version": 1,
        "name": "puck",
        "robot": {"description": name, "floating": floating},
        "policy": {
            "model": str(example_path("example:arm").with_name("policy.onnx")),
            **{"period": 0.02, "joints": ["axle"], "default_pose": 0, "kp": 1, "kd": kd},
            **{"observations": ["joint_pos_rel"], "action": {"type": "position"}},
        },
        "safety": {"safe_state": "damp"},
        "simulation": simulation,
    }
    return load_deployment(folder / "puck.yaml", backend="gazebo", text=json.dumps(settings))


@contextlib.contextmanager
def running(deployment):
    with contextlib.closing(open_physics(deployment)) as physics:
        physics.reset(deployment.setup.default_pose)
        yield physics


def run(physics, seconds, effort=0.0):
    for _ in range(round(seconds / physics.step_size)):
        physics.step(np.full(len(physics.position), effort))


@pytest.fixture(scope="module")
def standing(tmp_path_factory):
    with running(puck(tmp_path_factory.mktemp("puck"))) as physics:
        yield physics


def test_a_floating_base_starts_just_touching_the_floor(standing):
    standing.reset(np.zeros(1))
    assert re.fullmatch(r"gazebo \d+\.\d+\.\d+", standing.release)
    assert standing.mass == pytest.approx(5)
    assert standing.frame("slab").position == pytest.approx([0, 0, 0.15], abs=1e-3)


def test_a_torque_spins_a_wheel_past_the_described_speed_limit(standing):
    standing.reset(np.zeros(1))
    run(standing, 0.2, effort=0.5)
    assert standing.velocity[0] == pytest.approx(0.5 / 0.02 * 0.2, rel=0.01)
    rim = standing.frame("rim")
    angle = standing.position[0]
    assert rim.position[:2] == pytest.approx([0.2 * np.cos(angle), 0.2 * np.sin(angle)], abs=1e-3)
    assert np.linalg.norm(rim.velocity) == pytest.approx(0.2 * 5, rel=0.01)


def test_a_push_lifts_the_robot_and_a_reset_ends_the_push_and_the_tumble(standing):
    standing.reset(np.zeros(1))
    standing.set_wrench("slab", np.array([0, 0, 5 * (G + 2)]), np.zeros(3))
    run(standing, 0.3)
    assert standing.frame("slab").velocity[2] == pytest.approx(0.6, rel=0.03)
    standing.set_wrench("rim", np.array([40.0, 30, 20]), np.array([9.0, 0, 0]))
    run(standing, 0.3)
    standing.reset(np.array([0.5]))
    run(standing, 0.1)
    assert np.concatenate(standing.frame("slab")) == pytest.approx([0, 0, 0.15, 1] + [0] * 9, abs=2e-3)
    assert standing.position == pytest.approx([0.5], abs=1e-3)


def test_contact_carries_the_weight_with_a_payload_and_a_calibration_and_ends_in_the_air(tmp_path):
    with running(puck(tmp_path, contacts=["pad"], payloads={"pad": 1.0})) as physics:
        run(physics, 0.1)
        assert physics.contact("pad") == pytest.approx([0, 0, 6 * G], abs=0.3)
        physics.set_payload("pad", 3.0)
        run(physics, 0.1)
        assert physics.contact("pad") == pytest.approx([0, 0, 8 * G], abs=0.3)
        physics.calibrate(Calibration(1, bodies={"slab": BodyTwin(mass=6.0)}))
        physics.reset(np.zeros(1))
        run(physics, 0.1)
        assert physics.contact("pad") == pytest.approx([0, 0, 10 * G], abs=0.3)
        physics.set_wrench("slab", np.array([0, 0, 300.0]), np.zeros(3))
        run(physics, 0.05)
        assert not physics.contact("pad").any()


def test_no_step_of_a_lasting_contact_is_missed(tmp_path):
    with running(puck(tmp_path, contacts=["pad"])) as physics:
        run(physics, 0.1)
        for _ in range(2000):
            run(physics, physics.step_size)
            assert physics.contact("pad")[2] == pytest.approx(5 * G, abs=0.3)


def test_a_calibrated_floor_lets_the_robot_slide(standing):
    standing.calibrate(Calibration(1, contact=ContactTwin(friction=0.2)))
    standing.reset(np.zeros(1))
    run(standing, 0.05)
    standing.set_wrench("pad", np.array([5 * (0.2 * G + 1), 0, 0]), np.zeros(3))
    run(standing, 0.3)
    standing.calibrate(Calibration(1))
    assert standing.frame("slab").velocity[0] == pytest.approx(0.3, rel=0.05)


def test_armature_adds_to_the_inertia_of_a_xacro_robots_joint(tmp_path):
    text = PUCK.replace('izz="0.02"', 'izz="${2 * half}"').replace(
        '<robot name="puck">',
        '<robot name="puck" xmlns:xacro="http://www.ros.org/wiki/xacro"><xacro:property name="half" value="0.01"/>',
    )
    with running(puck(tmp_path, False, text, "puck.urdf.xacro", armature=0.08)) as physics:
        assert physics.least_inertia == pytest.approx([0.1])
        run(physics, 0.2, effort=1.0)
        assert physics.velocity == pytest.approx([2.0], rel=1e-3)


def test_an_sdf_robot_turns_about_its_joint_and_not_its_link(tmp_path):
    with running(puck(tmp_path, floating=False, text=SDF_WHEEL, name="wheel.sdf")) as physics:
        assert physics.least_inertia == pytest.approx([0.01 + 2 * 0.1**2], rel=1e-3)
        physics.reset(np.array([np.pi / 2]))
        assert physics.frame("rim").position == pytest.approx([0, 0.2, 0.1], abs=1e-4)


def test_a_given_world_sets_the_step_and_the_floor_and_is_put_back_between_runs(tmp_path):
    (tmp_path / "stage.sdf").write_text(STAGE)
    (tmp_path / "platform").mkdir()
    (tmp_path / "platform/model.sdf").write_text(PLATFORM)
    (tmp_path / "platform/model.config").write_text('<model><sdf version="1.6">model.sdf</sdf></model>')
    with running(puck(tmp_path, world="stage.sdf")) as physics:
        assert physics.step_size == pytest.approx(0.002)
        assert physics.frame("slab").position[2] == pytest.approx(0.35, abs=2e-3)
        ends = []
        for _ in range(2):
            physics.set_wrench("pad", np.array([70.0, 0, 0]), np.zeros(3))
            run(physics, 0.5)
            ends.append(physics.frame("slab").position[0])
            physics.reset(np.zeros(1))
    unhindered = 0.5 * (70 / 5 - 9.8) * 0.5**2
    assert 0.2 < ends[0] < unhindered - 0.02  # it met the crate
    assert ends[1] == pytest.approx(ends[0], abs=2e-3)


def test_stiff_gains_get_a_shorter_step_or_an_error_if_the_step_is_given(tmp_path):
    with running(puck(tmp_path, floating=False, kd=50)) as physics:
        assert 50 * physics.step_size / 0.02 < 1.2
    with pytest.raises(
        InputError, match=r"simulation.step: the gains of axle need a step of at most 0.00048 s"
    ):
        open_physics(puck(tmp_path, floating=False, kd=50, step=0.001))


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ('<box size="0.6 0.6 0.1"/>', '<mesh filename="gone.stl"/>', "no height at which it stands"),
        ('"wheel"><inertial><mass value="0.5"', '"wheel"><inertial><mass value="0"', "'wheel' moves, so it"),
        ('izz="0.02"', 'izz="9"', "invalid inertia"),
    ],
)
def test_a_robot_that_gazebo_cannot_simulate_is_refused_with_the_cause(tmp_path, old, new, message):
    with pytest.raises(InputError, match=message), running(puck(tmp_path, text=PUCK.replace(old, new))):
        pass


def test_the_death_of_gazebo_is_an_error_and_leaves_no_files(tmp_path):
    with running(puck(tmp_path, floating=False)) as physics:
        physics._gazebo._process.kill()
        with pytest.raises(InputError, match="Gazebo stopped answering"):
            run(physics, 0.01)
        assert not physics._gazebo.folder.exists()


@pytest.mark.parametrize("twin", [False, True])
def test_the_arms_step_response_agrees_with_mujocos(twin):
    if twin and not importlib.util.find_spec("numba"):
        pytest.skip("the twin's motors need numba")
    elbow = JointTwin(delay=0.02, gain=0.7, armature=0.05, coulomb_friction=0.3)
    calibration = Calibration(1, {"elbow": elbow}, {"forearm_link": BodyTwin(mass=2.5)}) if twin else None
    path = example_path("example:arm")
    traces = []
    text = path.read_text() + f"  gravity_compensation: {str(not twin).lower()}\n"
    for backend in ("mujoco", "gazebo"):
        deployment = load_deployment(path, backend=backend, text=text)
        command = new_command(6)
        command[POSITION] = deployment.setup.default_pose + 0.1
        command[KP] = deployment.limits.safe_kp
        command[KD] = deployment.limits.safe_kd
        with contextlib.closing(SimulatedRobot(deployment, calibration)) as robot:
            trace = []
            for _ in range(30):
                robot.command(command)
                robot.advance()
                trace.append(robot.physics.position.copy())
        traces.append(np.array(trace))
    assert np.ptp(traces[0], axis=0).min() > 0.04
    assert np.abs(traces[0] - traces[1]).max() < 0.003


def test_the_go1_walks_at_the_speed_it_is_told(data, capsys, request):
    words = ["rollout", str(request.config.rootpath / "config/go1.yaml"), "--backend", "gazebo", "--json"]
    words += ["--policy", str(data / "policies/playground/go1_policy.onnx"), "--command", "0.5,0,0"]
    words += ["--robot", str(data / "robots/example_robot_data/go1.urdf"), "--seconds", "4"]
    assert main(words) == 0
    result = json.loads(capsys.readouterr().out)
    assert result["faults"] == []
    assert result["mean_base_velocity"][0] == pytest.approx(0.5, abs=0.1)


def test_trainings_friction_acts_and_a_missing_collision_mesh_is_named(tmp_path):
    shape = '<collision><geometry><mesh filename="package://gone/rim.stl"/></geometry></collision>'
    text = PUCK.replace('<link name="rim"/>', f'<link name="rim">{shape}</link>')
    with running(puck(tmp_path, text=text, joint_friction=0.3, floor_friction=0.2)) as physics:
        assert [flaw.text for flaw in physics.flaws()] == [
            "Collision shapes are left out, because the mesh file was not found: rim (package://gone/rim.stl)."
        ]
        physics.set_wrench("pad", np.array([20.0, 0, 0]), np.zeros(3))
        for _ in range(round(0.4 / physics.step_size)):
            physics.step(np.array([0.5]))
        assert physics.frame("slab").velocity[0] == pytest.approx((20 / 5 - 0.2 * G) * 0.4, rel=0.1)
        assert physics.velocity[0] == pytest.approx((0.5 - 0.3) / 0.02 * 0.4, rel=0.1)
