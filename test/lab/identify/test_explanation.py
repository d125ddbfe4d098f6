import math

import mujoco
import numpy as np
import pytest
from scipy.signal import lfilter
from support.injected_faults import Rig, lacking, mechanisms, unknown_faults, with_columns

from sim2real_ros.lab.gap.attribution import measure_gap
from sim2real_ros.lab.identify.bench import make_bench
from sim2real_ros.lab.identify.fit import identify
from sim2real_ros.lab.identify.mechanisms import COMMON
from sim2real_ros.lab.identify.noise_split import split_noise
from sim2real_ros.lab.identify.replay import replay
from sim2real_ros.logs.recording import Recording, Series
from sim2real_ros.robot.calibration import Calibration, JointTwin, load_calibration, save_calibration
from sim2real_ros.robot.loading import load_robot

PERIOD = 0.005
TIME = PERIOD * np.arange(2400)


def sensor_noise(seed, memory):
    return lfilter(
        [math.sqrt(1 - memory**2)], [1, -memory], np.random.default_rng(seed).normal(size=len(TIME))
    )


def lacking_case(seed, name, folder):
    return unknown_faults.draw_case(seed, next(kind for kind in lacking.KINDS if kind.name == name), folder)


def fitted(case):
    return identify([case.log], case.robot, case.drive)


@pytest.mark.parametrize("memory", [0.0, 0.5, 0.8])
def test_white_or_filtered_noise_has_little_excess(memory):
    for seed in range(10):
        excess, noise, _ = split_noise(sensor_noise(seed, memory), PERIOD)
        assert excess < 0.3
        assert noise == pytest.approx(1, abs=0.1)


@pytest.mark.parametrize("frequency", [0.0, 0.5, 4.0])
def test_a_wave_as_large_as_the_noise_is_measured_as_excess(frequency):
    wave = np.cos(math.tau * frequency * TIME)
    split = split_noise(sensor_noise(0, 0.0) + wave / np.sqrt(np.mean(wave**2)), PERIOD)
    assert (split.excess, split.noise) == pytest.approx((1, 1), abs=0.1)


@pytest.mark.parametrize(
    ("seed", "fault", "stored"),
    [
        (1005, "integral_gain", {"integral_gain": "integral_gain"}),
        (1007, "spring", {"spring": "spring"}),
        (1008, "cogging", {"cogging": "cogging", "cogging_cycles": "cogging_cycles"}),
        (1020, "stribeck", {"stribeck": "static_friction", "stribeck_speed": "stribeck_speed"}),
    ],
)
def test_a_joints_new_mechanism_is_measured_stored_and_replayed(tmp_path, seed, fault, stored):
    case = mechanisms.draw_case(seed, fault, tmp_path)
    (truth,) = case.faults
    result = fitted(case)
    save_calibration(result.calibration, tmp_path / "twin.yaml")
    twin = load_calibration(tmp_path / "twin.yaml").joints[truth.joints[0]]
    for size, name in stored.items():
        estimate = result.joints[truth.joints[0]][name]
        assert getattr(twin, name) == pytest.approx(truth.sizes[size], rel=0.1)
        assert estimate.low <= truth.sizes[size] <= estimate.high
    assert result.diagnosis == "explained"
    assert result.validation.twin_rmse < 0.5 * result.validation.stock_rmse


def test_a_tilted_base_is_measured_and_stored(tmp_path):
    case = mechanisms.draw_case(1021, "base_tilt", tmp_path)
    sizes = case.faults[0].sizes
    result = fitted(case)
    # Pitching the base about y swings gravity towards its +x, and rolling it about x swings gravity towards -y.
    expected = sizes["tilt"] * np.array([-math.sin(sizes["heading"]), math.cos(sizes["heading"])])
    assert result.calibration.base_tilt == pytest.approx(expected, abs=0.005)
    assert result.validation.twin_rmse < 0.3 * result.validation.stock_rmse


def test_a_load_that_is_picked_up_is_measured_and_is_no_part_of_the_twin(tmp_path):
    case = mechanisms.draw_case(1026, "payload_change", tmp_path)
    sizes = case.faults[0].sizes
    result = fitted(case)
    found = result.bodies["link3"]
    assert found["payload_change"].value == pytest.approx(sizes["payload"], rel=0.03)
    assert found["payload_from"].value == pytest.approx(sizes["payload_time"], abs=0.03)
    assert not result.calibration.bodies
    assert any("seems to hold" in note for note in result.notes)
    assert result.validation.twin_rmse < 0.002


def test_a_push_that_nobody_recorded_is_not_fitted_as_mechanics(tmp_path):
    case = mechanisms.draw_case(1044, "contact", tmp_path)
    result = fitted(case)
    changed = {name for each in result.joints.values() for name, found in each.items() if found.changed}
    assert changed <= COMMON and not result.calibration.bodies
    assert result.validation.stock_rmse < 0.002  # rad: the push, of 20 mrad and more, is not scored
    assert any("seems to touch" in note for note in result.notes)
    (cause,) = case.attribution().causes
    assert cause.time == pytest.approx(case.faults[0].sizes["push_start"], abs=0.2)


@pytest.mark.parametrize(("seed", "name"), [(1011, "lost_commands"), (1010, "tight_spot")])
def test_bursts_from_inside_the_robot_are_not_called_contact(tmp_path, seed, name):
    attribution = lacking_case(seed, name, tmp_path).attribution()
    assert attribution.diagnosis == "unexplained"
    assert "contact" in [candidate.mechanism for candidate in attribution.candidates]


def test_damping_that_fades_with_time_is_a_candidate_that_says_so(tmp_path):
    attribution = lacking_case(1048, "cold_grease", tmp_path).attribution()
    candidate = attribution.candidates[0]
    assert (attribution.causes, candidate.mechanism, candidate.remedy) == ((), "viscous_damping", "")
    assert any("late in the log" in doubt for doubt in candidate.doubts)


def test_where_the_twin_is_wrong_a_stand_in_is_not_determined(tmp_path):
    result = fitted(lacking_case(1037, "encoder_nonlinearity", tmp_path))
    assert result.diagnosis != "explained"
    changed = {name: found for name, found in result.joints["elbow"].items() if found.changed}
    assert changed and not any(found.identifiable for name, found in changed.items() if name not in COMMON)
    for name, truth in {"delay": 0.0, "lag": 0.0, "gain": 1.0, "backlash": 0.0}.items():
        assert result.joints["elbow"][name].low <= truth <= result.joints["elbow"][name].high


def test_a_stiff_wrist_with_hardly_any_inertia_is_followed_through_saturation(tmp_path):
    path = tmp_path / "wrist.xml"
    path.write_text(
        '<mujoco><option timestep="0.0005" integrator="implicitfast"/><worldbody><body name="hand">'
        '<joint name="wrist" actuatorfrcrange="-28 28"/><inertial pos="0 0 0" mass="0.2" diaginertia="1e-4 1e-4 1e-4"/>'
        '</body></worldbody><actuator><position joint="wrist" kp="500" kv="100"/></actuator></mujoco>'
    )
    model = mujoco.MjModel.from_xml_path(str(path))
    data = mujoco.MjData(model)
    time = 0.01 * np.arange(800)
    commands = 0.4 * np.sin(2 * time) + 0.1 * np.sin(9 * time)
    positions = []
    for command in [0.0, 0.0, *commands[:-2]]:  # 20 ms late
        positions.append(data.qpos[0])
        data.ctrl[0] = command
        mujoco.mj_step(model, data, 20)
    columns = {"wrist.command": Series(time, commands), "wrist.position": Series(time, np.array(positions))}
    attribution = measure_gap(Recording(path, "made", columns), load_robot(path)).attribution
    assert (attribution.diagnosis, attribution.causes[0].mechanism) == ("explained", "delay")
    assert sum(cause.share for cause in (*attribution.causes, *attribution.candidates)) > 0.95


def test_a_reversed_joint_gets_a_refusal_and_no_twin(tmp_path):
    result = fitted(mechanisms.draw_case(1012, "sign", tmp_path))
    assert [fault.kind for fault in result.data_faults] == ["sign"]
    assert result.refusal and not result.calibration.joints


def test_a_twin_that_has_the_gear_ratio_explains_the_log_and_keeps_it(tmp_path):
    rig = Rig(tmp_path)
    source = rig.log()
    start = Calibration(1, {"elbow": JointTwin(gear_ratio=1.25)})
    truth = Calibration(1, {"elbow": JointTwin(gear_ratio=1.25, viscous_damping=0.6)})
    run = replay(make_bench(rig.robot, [source], rig.drive), truth, source)
    positions = {name: each.values for name, each in run.columns.items() if name.endswith("position")}
    result = identify([with_columns(source, positions)], rig.robot, rig.drive, start=start)
    elbow = result.calibration.joints["elbow"]
    assert (result.refusal, elbow.gear_ratio) == ("", 1.25)
    assert (elbow.gain, elbow.viscous_damping) == pytest.approx((1.0, 0.6), rel=0.05)


def test_a_value_that_cannot_be_believed_is_not_written(tmp_path):
    rig = Rig(tmp_path)
    result = identify(
        [rig.log(1, backlash=0.3)], rig.robot, rig.drive, only=["backlash"]
    )  # the search ends at 0.2
    assert result.calibration.joints["elbow"].backlash == 0
    assert result.diagnosis != "explained"
    assert any("ended at its bound" in note for note in result.notes)
