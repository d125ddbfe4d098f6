"""The estimator on 12 s of a real walking iCub, against Vicon. Vicon is read only to score the result."""

from __future__ import annotations

import dataclasses
from pathlib import Path

import numpy as np
from scipy.signal import savgol_filter
from scipy.spatial.transform import Rotation

from sim2real_ros.deployment.estimation import estimator_model
from sim2real_ros.deployment.robot_settings import RobotSettings
from sim2real_ros.inputs.errors import Where
from sim2real_ros.record.estimate_error import rms_error
from sim2real_ros.robot.estimator import VelocityEstimator
from sim2real_ros.robot.kinematics import Chain
from sim2real_ros.robot.legs import Legs
from sim2real_ros.robot.loading import load_robot
from sim2real_ros.robot.quantities import GRAVITY, Array
from sim2real_ros.robot.sensing import ImuMounting, OdometrySettings, StateAssembler

FOLDER = "logs/icub_walking"
FEET = ("l_sole", "r_sole")
IMU = "root_link_imu_frame"
TARGET = (0.081, 0.070)  # m/s RMS along x and y
LEVELLING_TIME = 2.0  # s in which the accelerometer corrects the tilt
PERIOD = 0.01  # s. The stamps jitter by more than this, so Vicon is differentiated on an even grid.
VICON_WINDOW = 9  # samples: the width at which leg odometry comes nearest to TARGET, which is its own score
_AT_REST = 50  # the first samples, in which the robot stands still


class Log:
    """The log's columns, as arrays with a row for each sample."""

    def __init__(self, data: Path) -> None:
        self.urdf = data / FOLDER / "model.urdf"
        self.robot = dataclasses.replace(load_robot(self.urdf), floating=True)
        table = np.genfromtxt(data / FOLDER / "walking.csv", delimiter=",", names=True, deletechars="")
        names = table.dtype.names or ()

        def columns(*wanted: str) -> Array:
            return np.column_stack([table[name] for name in wanted])

        self.joints = tuple(name.removesuffix(".position") for name in names if name.endswith(".position"))
        self.time = table["time"]
        self.position = columns(*(f"{joint}.position" for joint in self.joints))
        self.velocity = columns(*(f"{joint}.velocity" for joint in self.joints))
        self.gyro = columns(*(f"imu.angular_velocity.{axis}" for axis in "xyz"))
        self.accelerometer = columns(*(f"imu.linear_acceleration.{axis}" for axis in "xyz"))
        self.forces = columns("left_foot.force.z", "right_foot.force.z")
        self.vicon_position = columns(*(f"vicon.position.{axis}" for axis in "xyz"))
        self.vicon_angles = columns(*(f"vicon.angle.{axis}" for axis in ("roll", "pitch", "yaw")))

    def chain(self, frame: str) -> Chain:
        """Return the kinematics from the base to `frame`."""
        return Chain(self.robot, frame, self.joints, Where(self.urdf))


def vicon_velocity(log: Log) -> Array:
    """Return the base's velocity in its own frame, as the slope of a parabola fitted around each sample."""
    in_world = savgol_filter(log.vicon_position, VICON_WINDOW, 2, deriv=1, delta=PERIOD, axis=0)
    return Rotation.from_euler("xyz", log.vicon_angles).inv().apply(in_world)


def leg_odometry(log: Log) -> Array:
    """Return the baseline: the base's velocity if the foot that carries more stands still."""
    imu = log.chain(IMU)
    legs = Legs([log.chain(foot) for foot in FEET], imu, foot_radius=0.0)
    turns = log.gyro @ imu.pose(log.position[0])[:3, :3].T
    rows = zip(turns, log.position, log.velocity, log.forces.argmax(axis=1), strict=True)
    level = (1.0, 0.0, 0.0, 0.0)
    return -np.array([legs.motion(level, turn, q, dq).foot_velocity[foot] for turn, q, dq, foot in rows])


def imu_orientations(log: Log) -> Array:
    """Return the IMU's orientations (wxyz), which the log lacks, by a complementary filter as in an IMU's firmware."""
    up = np.array([0.0, 0.0, 1.0])
    attitude, _ = Rotation.align_vectors([up], [log.accelerometer[:_AT_REST].mean(axis=0)])
    found = []
    steps = np.diff(log.time, prepend=log.time[0])
    for elapsed, turn, force in zip(steps, log.gyro, log.accelerometer, strict=True):
        levelling = np.cross(force / GRAVITY, attitude.inv().apply(up)) / LEVELLING_TIME
        attitude = attitude * Rotation.from_rotvec((turn + levelling) * elapsed)
        found.append(np.roll(attitude.as_quat(), 1))
    return np.array(found)


def estimate(log: Log) -> tuple[Array, set[str]]:
    """Return the estimate at each sample, and every problem that the estimator reported."""
    odometry = OdometrySettings(source="estimate", feet=FEET, foot_radius=0.0, foot_sensors=True)
    settings = RobotSettings(log.urdf, imu=ImuMounting(IMU), odometry=odometry)
    where = Where(log.urdf)
    estimator = VelocityEstimator(
        estimator_model(log.robot, log.joints, log.position[0], settings, 0.1, where)
    )
    assembler = StateAssembler(log.robot, log.joints, settings.imu, odometry, None, where, FEET)
    orientations = imu_orientations(log)
    estimates = []
    problems = set()
    for row, now in enumerate(log.time.tolist()):
        assembler.joints(log.joints, log.position[row], log.velocity[row], np.empty(0), now, now)
        assembler.imu(orientations[row], log.gyro[row], log.accelerometer[row], now, now)
        assembler.foot_forces(FEET, log.forces[row], now, now)
        estimator.update(now, assembler.state)
        estimates.append(assembler.state.linear_velocity.copy())
        problems.add(estimator.problem)
    return np.array(estimates), problems - {""}


def score(data: Path) -> dict[str, object]:
    """Return the RMS errors of the estimator and of leg odometry along x, y and z, in m/s."""
    log = Log(data)
    truth = vicon_velocity(log)
    estimates, problems = estimate(log)
    error = rms_error(estimates, truth)
    met = error is not None and not problems and bool(np.less(error[:2], TARGET).all())
    return {
        "estimator": error,
        "leg_odometry": rms_error(leg_odometry(log), truth),
        "problems": sorted(problems),
        "met": met,
    }
