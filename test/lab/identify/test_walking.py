"""`gap` and `identify` on a robot that walks. The truth is what was put into the simulator that made each log."""

import contextlib
import dataclasses
import json
import shutil

import numpy as np
import pytest
from scipy.spatial.transform import Rotation
from support.gazebo import needs_gazebo
from support.trainers import import_real

from benchmarks.twin import real, walking, walking_logs
from benchmarks.twin.walking_logs import onboard
from sim2real_ros.cli import main
from sim2real_ros.deployment.gap_targets import GapTargets
from sim2real_ros.deployment.loading import load_deployment, resolve
from sim2real_ros.examples import example_path
from sim2real_ros.inputs.errors import InputError
from sim2real_ros.lab.gap.attribution import measure_gap
from sim2real_ros.lab.identify.bench import Drive, make_bench
from sim2real_ros.lab.identify.fit import identify
from sim2real_ros.lab.identify.walking.walk import find_walk
from sim2real_ros.lab.randomize.priors import derive_ranges
from sim2real_ros.logs import read_recording
from sim2real_ros.logs.recording import Series
from sim2real_ros.robot.calibration import VERSION, Calibration, JointTwin, load_calibration
from sim2real_ros.robot.sensing import ImuMounting
from sim2real_ros.safety.authority import Mode
from sim2real_ros.sim.lockstep import Lockstep
from sim2real_ros.sim.rollout import rollout

EXAMPLE = "example:quadruped"
QUADRUPED = load_deployment(example_path(EXAMPLE))
TRUNK = 5.6  # kg, in its URDF
GOAL = (0.5, 0.0, 0.2)


def changed(deployment, twin=None, at=None, **simulation):
    if twin:
        joints = dict.fromkeys(at or deployment.joints, JointTwin(**twin))
        simulation["calibration"] = Calibration(VERSION, joints)
    simulation = dataclasses.replace(deployment.settings.simulation, **simulation)
    settings = dataclasses.replace(deployment.settings, simulation=simulation)
    return resolve(settings, deployment.path, deployment.text, "mujoco")


def walk(path, deployment=QUADRUPED, goal=GOAL, halfway=None, seconds=4.0):
    """Log a powered run. `halfway` is called with the simulated robot after half of it."""
    loop = Lockstep(deployment, logged=True)
    with contextlib.closing(loop.robot):
        loop.goal = np.array(goal)
        loop.start(Mode.POWERED, path)
        loop.wait(seconds / 2)
        if halfway:
            halfway(loop.robot)
        loop.wait(seconds / 2)
        loop.finish()
    return path


def edited(log, edit):
    """The log with each column replaced by `edit(name, series)`, or dropped where that is None."""
    columns = {name: edit(name, series) for name, series in log.columns.items()}
    return dataclasses.replace(log, columns={name: series for name, series in columns.items() if series})


def imu_changed(log, change, *fields):
    """The log with `change` applied to each of these fields of the IMU, as an array with a row for each sample."""
    columns = dict(log.columns)
    for field in fields:
        names = [f"imu/{field}/{axis}" for axis in ("xyzw" if field == "orientation" else "xyz")]
        values = change(np.column_stack([columns[name].values for name in names]))
        for name, column in zip(names, values.T, strict=True):
            columns[name] = Series(columns[name].time, column)
    return dataclasses.replace(log, columns=columns)


def imu_late(log, seconds):
    return edited(log, lambda name, s: Series(s.time + seconds, s.values) if name.startswith("imu") else s)


def fit(log, deployment=QUADRUPED, **options):
    return identify([log], deployment.robot, Drive(deployment=deployment), **options)


def gap_of(log, deployment=QUADRUPED, **options):
    return measure_gap(log, deployment.robot, Drive(deployment=deployment), **options)


def as_json(capsys, *words):
    capsys.readouterr()
    code = main([*map(str, words), "--json"])
    return code, json.loads(capsys.readouterr().out)


@pytest.fixture(scope="module")
def clean(tmp_path_factory):
    return walk(tmp_path_factory.mktemp("walk") / "clean.mcap")


@pytest.fixture(scope="module")
def faulty(tmp_path_factory):
    robot = changed(QUADRUPED, {"gain": 0.85, "delay": 0.008}, payloads={"trunk": 2.5})
    return walk(tmp_path_factory.mktemp("walk") / "faulty.mcap", robot)


def test_a_clean_walk_has_no_cause_and_a_walkers_figures_agree_with_its_odometry(clean):
    gap = gap_of(onboard(clean))
    assert gap.attribution.diagnosis == "explained" and not gap.attribution.causes and gap.figures.passed
    log = read_recording(clean)
    goal = log.column("goal[0]")
    time = goal.time[goal.values > 0]
    error = [log.column(f"odometry/linear_velocity/{axis}").at(time) - GOAL[k] for k, axis in enumerate("xy")]
    by_stride = [np.convolve(each, np.ones(30) / 30, "valid") for each in error]
    figures = gap.as_json()["figures"]
    true_error = np.sqrt(np.mean(np.hypot(*by_stride) ** 2))
    assert figures["velocity_tracking"]["value"] == pytest.approx(true_error, abs=0.03)
    assert figures["slip"]["value"] < 0.05 and figures["end_effector_rmse"]["value"] is None


def test_the_cost_of_transport_is_that_of_the_simulators_own_torques(tmp_path):
    power = []
    places = []

    def watch(robot):
        def at_each_step():
            power.append(np.maximum(robot.actuators.effort * robot.physics.velocity, 0).sum())
            places.append(robot.physics.frame("trunk").position[0])
            return 0.0

        robot.actuators.obstacle = at_each_step
        steps.append(round(2.0 / robot.physics.step_size))

    steps = []
    log = onboard(walk(tmp_path / "run.mcap", goal=(0.5, 0, 0), halfway=watch))
    speed = (places[steps[0] - 1] - places[0]) / 2.0
    figures = measure_gap(log, QUADRUPED.robot, simulated=log).figures.figures
    expected = np.mean(power[: steps[0]]) / (12 * 9.81 * speed)
    assert figures["cost_of_transport"].value == pytest.approx(expected, rel=0.15)


def test_a_walk_gives_a_twin_that_closes_its_gap_and_that_randomize_takes(faulty, tmp_path, capsys):
    file = tmp_path / "twin.yaml"
    pages = ["--model", tmp_path / "twin.urdf"]
    code, result = as_json(capsys, "identify", faulty, "--deployment", EXAMPLE, "-o", file, *pages)
    payload = result["bodies"]["trunk"]["payload"]
    assert (
        code == 0
        and payload["value"] == pytest.approx(2.5, rel=0.15)
        and payload["low"] < 2.5 < payload["high"]
    )
    twin = load_calibration(file)
    assert twin.bodies["trunk"].mass == pytest.approx(TRUNK + payload["value"])
    for name in QUADRUPED.joints:
        assert twin.joints[name].gain == pytest.approx(0.85, rel=0.05)
        assert twin.joints[name].delay == pytest.approx(0.008, abs=0.002)
    floor = result["bodies"]["floor"]["floor_friction"]
    assert not floor["identifiable"] and 0 < floor["low"] < 1 and twin.contact.friction is None

    ranges = derive_ranges(QUADRUPED, file).ranges
    for key, truth in {
        "mass.trunk": TRUNK + 2.5,
        "gain.FL_calf_joint": 0.85,
        "delay.RR_hip_joint": 0.008,
    }.items():
        assert ranges[key].source == "measured" and ranges[key].low < truth < ranges[key].high

    code, before = as_json(capsys, "gap", faulty, EXAMPLE)
    assert code == 1 and {cause["mechanism"] for cause in before["causes"]} >= {"mass", "gain", "delay"}
    assert before["figures"]["load_error"]["value"] == pytest.approx((12 + 2.5) / 12 / 0.85 - 1, abs=0.04)
    after = gap_of(onboard(faulty), calibration=twin)
    assert (
        after.figures.passed and after.attribution.diagnosis == "explained" and not after.attribution.causes
    )


def test_a_walk_can_be_validated_on_another_and_fitted_in_part(clean, faulty):
    result = fit(onboard(faulty), validation_logs=[onboard(clean)], only=["delay", "gain", "mass"])
    assert result.refusal  # the other robot has none of these faults
    assert not result.joints["FL_hip_joint"]["armature"].changed
    assert fit(onboard(faulty), holdout=0.3).fitted_seconds == pytest.approx(0.7 * 4, abs=0.3)
    with pytest.raises(InputError, match="to validate on"):
        fit(onboard(faulty), holdout=0.01)


def test_one_weak_motor_and_a_slippery_floor_are_named(tmp_path):
    robot = changed(QUADRUPED, {"gain": 0.75}, ["RL_thigh_joint"], floor_friction=0.2)
    causes = gap_of(onboard(walk(tmp_path / "run.mcap", robot))).attribution.causes
    found = {(cause.mechanism, cause.joint): cause.value for cause in causes}
    assert found == {
        ("gain", "RL_thigh_joint"): pytest.approx(0.75, rel=0.05),
        ("floor_friction", None): pytest.approx(0.2, rel=0.3),
    }


def test_a_filter_on_the_commands_is_a_lag_and_no_weak_motor(tmp_path):
    result = fit(onboard(walk(tmp_path / "run.mcap", changed(QUADRUPED, {"lag": 0.015}))))
    twin = result.calibration.joints["FL_calf_joint"]
    assert twin.lag == pytest.approx(0.015, abs=0.003) and twin.gain == 1 and not result.calibration.bodies


@pytest.mark.parametrize(
    ("twin", "halfway"),
    [
        ({"compliance": 0.01}, None),
        (None, lambda robot: robot.physics.set_payload("trunk", 1.5)),
    ],
    ids=["soft gears", "a load that comes halfway"],
)
def test_a_fault_that_a_walk_is_not_fitted_with_gives_no_twin(tmp_path, twin, halfway):
    path = walk(tmp_path / "run.mcap", changed(QUADRUPED, twin), halfway=halfway)
    assert main(["identify", str(path), "--deployment", EXAMPLE, "-o", str(tmp_path / "twin.yaml")]) == 1
    assert not (tmp_path / "twin.yaml").exists()


@pytest.mark.parametrize("force", [(0, 0, 60), (0, 110, 0)], ids=["a rope", "a fall"])
def test_time_on_a_rope_or_after_a_fall_is_left_out(tmp_path, force):
    path = walk(tmp_path / "run.mcap", halfway=lambda robot: robot.push("trunk", np.array(force)), seconds=7)
    result = fit(onboard(path))
    assert result.fitted_seconds < 3.6 and result.diagnosis == "explained" and not result.calibration.bodies


@pytest.mark.parametrize(
    ("edit", "message"),
    [
        (lambda name, series: None if name.startswith("imu") else series, "needs the IMU"),
        (lambda name, series: Series(series.time[::2], series.values[::2]), "at least every 30 ms"),
        (lambda name, series: None if name.endswith(".velocity") else series, "each joint's velocity"),
        (lambda name, s: Series(s.time, s.values / 9.81) if "acceleration" in name else s, "m/s²"),
        (lambda name, s: Series(s.time, np.degrees(s.values)) if "angular" in name else s, "gyroscope"),
        (lambda name, s: Series(s.time, s.values / 5) if name.endswith(".kp") else s, "kp may be wrong"),
    ],
)
def test_a_walk_that_cannot_be_fitted_says_why_and_never_reaches_the_fixed_base_fit(clean, edit, message):
    log = edited(onboard(clean), edit)
    with pytest.raises(InputError, match=message):
        fit(log)
    gap = gap_of(log).as_json()
    assert gap["diagnosis"] == "unexplained" and not gap["passed"] and message in gap["notes"][0]


def test_an_imu_that_is_stamped_late_is_a_fault_of_the_data_and_no_cause(clean):
    gap = gap_of(imu_late(onboard(clean), 0.02)).as_json()
    (fault,) = gap["data_faults"]
    assert fault["kind"] == "clock_offset" and fault["value"] == pytest.approx(0.02, abs=0.001)
    assert gap["diagnosis"] == "explained" and not gap["causes"]


def test_an_early_imu_is_told_from_late_motors_and_mended_before_the_fit(faulty):
    result = fit(imu_late(onboard(faulty), -0.047))
    twin = result.calibration.joints["FL_calf_joint"]
    assert [fault.value for fault in result.data_faults] == [pytest.approx(-0.047, abs=0.001)]
    assert twin.gain == pytest.approx(0.85, rel=0.05) and twin.delay == pytest.approx(0.008, abs=0.002)


def test_a_slow_imu_that_is_sampled_between_the_encoders_gives_only_candidates(faulty):
    def halfway(name, series):
        time = series.time + 0.01
        return Series(time, series.at(time)) if name.startswith("imu") else series

    result = fit(edited(onboard(faulty), halfway))
    assert result.refusal and any("100 Hz" in note for note in result.notes)


def test_a_crooked_biased_and_noisy_imu_with_coarse_encoders_and_lost_samples_changes_nothing(clean):
    random = np.random.default_rng(0)
    mount = Rotation.from_euler("xyz", (2, 2, 1), degrees=True)
    log = imu_changed(onboard(clean), lambda q: (Rotation.from_quat(q) * mount).as_quat(), "orientation")
    log = imu_changed(log, mount.inv().apply, "angular_velocity", "linear_acceleration")
    log = imu_changed(log, lambda force: random.normal(force + 0.2, 0.3), "linear_acceleration")

    def worn(name, series):
        kept = np.random.default_rng(1).random(len(series)) > 0.05
        values = series.values.round(3) if name.endswith(".position") else series.values
        return Series(series.time[kept], values[kept])

    result = fit(edited(log, worn))
    owners = (*result.joints.values(), *result.bodies.values())
    assert result.diagnosis == "explained" and not result.data_faults
    assert not any(estimate.changed for each in owners for estimate in each.values())


@pytest.mark.parametrize("shift", [1, -1])
def test_a_quaternion_in_another_order_is_refused_as_a_walk(clean, shift):
    with pytest.raises(InputError, match=r"on its legs.*quaternion's order"):
        fit(imu_changed(onboard(clean), lambda q: np.roll(q, shift, axis=1), "orientation"))


def test_a_robot_that_only_stands_has_too_little_walking(tmp_path):
    with pytest.raises(InputError, match=r"only 0\.\d s of it is walking"):
        fit(onboard(walk(tmp_path / "run.mcap", goal=(0, 0, 0))))


def test_a_bag_with_an_imu_that_is_turned_gives_the_same_payload(faulty):
    log = onboard(faulty)
    mount = Rotation.from_euler("xyz", (np.pi, 0, 0.5))
    columns = {name: series for name, series in log.columns.items() if not name.startswith("imu")}
    for field, axes in {
        "orientation": "xyzw",
        "angular_velocity": "xyz",
        "linear_acceleration": "xyz",
    }.items():
        series = [log.column(f"imu/{field}/{axis}") for axis in axes]
        values = np.column_stack([each.values for each in series])
        values = (Rotation.from_quat(values) * mount).as_quat() if "w" in axes else mount.inv().apply(values)
        for axis, column in zip(axes, values.T, strict=True):
            columns[f"/imu/data/{field}/{axis}"] = Series(series[0].time, column)
    robot = dataclasses.replace(QUADRUPED.settings.robot, imu=ImuMounting(rpy=(np.pi, 0, 0.5)))
    settings = dataclasses.replace(QUADRUPED.settings, robot=robot)
    turned = dataclasses.replace(QUADRUPED, settings=settings)
    result = fit(dataclasses.replace(log, format="bag", columns=columns), turned)
    assert result.bodies["trunk"]["payload"].value == pytest.approx(2.5, rel=0.15)


def test_two_walks_with_no_model_get_no_cause(clean, faulty):
    gap = measure_gap(onboard(faulty), simulated=onboard(clean))
    assert not gap.attribution.causes and not gap.figures.passed and "give --deployment" in gap.notes[0]


def test_the_gate_check_of_a_walker_goes_by_a_walkers_targets(tmp_path, capsys):
    file = shutil.copytree(QUADRUPED.path.parent, tmp_path / "robot") / QUADRUPED.path.name
    file.write_text(file.read_text().replace("gates:", "gates:\n  gap: {success_gap: null}"))
    described = load_deployment(file)

    def check(name, payload):
        loop = Lockstep(described, logged=True)
        loop.robot.physics.set_payload("trunk", payload)
        loop.goal = np.array(GOAL)
        loop.start(Mode.POWERED, tmp_path / name)
        loop.wait(6.0)
        loop.finish()
        return main(["gap", str(tmp_path / name), str(file), "--check", "--home", str(tmp_path)])

    assert check("clean.mcap", 0.0) == 0
    assert check("loaded.mcap", 3.0) == 1 and "load_error is 0.2" in capsys.readouterr().err


def test_a_target_that_is_set_for_the_other_kind_of_robot_is_not_dropped():
    assert "end_effector_rmse" not in GapTargets().names(walks=True)
    assert "end_effector_rmse" in GapTargets(end_effector_rmse=0.02).names(walks=True)
    assert "slip" in GapTargets(slip=0.1).names(walks=False)


def test_the_real_go2_hangs(data):
    log = real.go2_log(data)
    log = log.between(log.start, log.start + 15)
    assert find_walk(make_bench(real.go2_robot(data), [log]), [log]) is None


def test_a_go2s_own_walk_changes_nothing_and_3_kg_on_it_is_named_from_two_logs(data, tmp_path, capsys):
    go2 = import_real(data, "rl_sar_go2", tmp_path / "go2").without_odometry()
    own = tmp_path / "own.mcap"
    loaded = tmp_path / "loaded.mcap"
    rollout(go2, 6.0, [0.5, 0, 0], log=own)
    rollout(changed(go2, payloads={go2.robot.base: 3.0}), 6.0, [0.5, 0, 0], log=loaded)
    result = fit(onboard(own), go2)
    owners = (*result.joints.values(), *result.bodies.values())
    assert result.diagnosis == "explained" and not any(e.changed for each in owners for e in each.values())
    assert {gains.kp for gains in result.calibration.fitted_with.gains.values()} == {
        (20.0, 20.0)
    }  # not standing's
    _, gap = as_json(capsys, "gap", loaded, own)
    (cause,) = gap["causes"]
    assert cause["mechanism"] == "mass" and cause["value"] - cause["described"] == pytest.approx(3, rel=0.15)


def test_a_humanoids_payload_gain_and_delay_are_found(data, tmp_path):
    g1 = import_real(data, "rl_lab_g1", tmp_path / "g1").without_odometry()
    robot = changed(g1, {"gain": 1.15, "delay": 0.006}, payloads={"torso_link": 5.0})
    result = fit(onboard(walk(tmp_path / "run.mcap", robot, (0.6, 0, 0), seconds=5)), g1)
    payload = sum(each["payload"].value for name, each in result.bodies.items() if name != "floor")
    knee = result.calibration.joints["left_knee_joint"]
    assert payload == pytest.approx(5, rel=0.15)
    assert knee.gain == pytest.approx(1.15, rel=0.05) and knee.delay == pytest.approx(0.006, abs=0.002)


@pytest.mark.parametrize("seed", [pytest.param(110, marks=needs_gazebo())])
def test_a_seeded_walk_in_gazebo_meets_the_benchmarks_targets(data, tmp_path, seed):
    score = walking.score(data, dataclasses.replace(walking_logs.drawn(seed), seconds=4.0), tmp_path)
    assert not score["false"] and all(score[name] <= most for name, most in walking.TARGETS.items())
