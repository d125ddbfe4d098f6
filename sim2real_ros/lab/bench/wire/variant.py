"""The deployment as it would run on a Unitree robot, but connected to the player and to nothing else."""

from __future__ import annotations

import dataclasses
import os
from dataclasses import dataclass, field

import numpy as np

from sim2real_ros.deployment.driver_settings import UNITREE, DriverSettings, JointCalibrationSettings
from sim2real_ros.deployment.loading import HARDWARE, Deployment, resolve
from sim2real_ros.deployment.robot_settings import RobotSettings
from sim2real_ros.drivers.network import LOOPBACK
from sim2real_ros.drivers.unitree_messages import FAMILIES
from sim2real_ros.drivers.unitree_motors import plan_motors
from sim2real_ros.inputs.errors import InputError
from sim2real_ros.lab.bench.variants import PATIENCE, with_long_timeouts
from sim2real_ros.lab.drill.rehearsal import Rehearsal
from sim2real_ros.robot.state import CURRENT, ODOMETRY, SOURCE_OF, SOURCES
from sim2real_ros.robot.unitree_models import GO, HG, SERVO, identify_model
from sim2real_ros.safety.authority import Mode
from sim2real_ros.safety.settings import SafetySettings

DOMAIN_VARIABLE = "SIM2REAL_BENCH_DOMAIN"  # gives each process the player's DDS domain
MODE = Mode.TETHERED
_RAMP_TIME = 0.1  # s of an ordinary stop, which is not timed


def _given_domain() -> int:
    return int(os.environ.get(DOMAIN_VARIABLE, "0"))


@dataclass(frozen=True)
class Wired(Rehearsal):
    """A rehearsal on the hardware back end, whose driver is on loopback in the private domain `robot_domain`.

    Its own `backend` stays a simulator, so a command line that is made from it never names hardware.
    """

    robot_domain: int = field(default_factory=_given_domain)

    @property
    def environment(self) -> dict[str, str]:
        """Return the variables that each of its processes needs."""
        return {DOMAIN_VARIABLE: str(self.robot_domain)}

    def simulated(self) -> Deployment:
        """Return the deployment from which the player's states are simulated. It starts on its feet."""
        deployment = super().load()
        settings = dataclasses.replace(deployment.settings, postures=None, policies={})
        return resolve(settings, deployment.path, deployment.text, deployment.backend)

    def load(self) -> Deployment:
        """Return the deployment for the player, or raise InputError with why it cannot run on a LowState."""
        if self.robot_domain == 0:
            raise InputError(f"{DOMAIN_VARIABLE} must name a private domain. Real robots are in domain 0.")
        given = with_long_timeouts(self.simulated(), PATIENCE, None)
        _refuse_other_inputs(given)
        settings = dataclasses.replace(
            given.settings,
            robot=_on_the_player(given, self.robot_domain),
            safety=_for_played_states(given.settings.safety),
            runtime=dataclasses.replace(given.settings.runtime, use_sim_time=False),
            joystick=None,
        )
        try:
            deployment = resolve(settings, given.path, given.text, HARDWARE)
            plan_motors(deployment)  # only for its errors
        except InputError as error:
            raise InputError(f"The deployment would be refused with a Unitree driver: {error}") from error
        _refuse_unreported_sources(deployment)
        return deployment


def driver_of(deployment: Deployment) -> DriverSettings:
    """Return the driver of a deployment that `Wired` has loaded."""
    driver = deployment.settings.robot.driver
    assert driver is not None and driver.interface == LOOPBACK and driver.domain != 0
    return driver


def _refuse_other_inputs(deployment: Deployment) -> None:
    policy = deployment.settings.policy
    if policy.cameras or policy.arrays:
        raise InputError("The policy reads cameras or arrays, which a LowState does not carry.")
    if policy.action.chunk.length > 1:
        raise InputError("The policy plays chunks of actions, so a command is not made from one state.")


def _refuse_unreported_sources(deployment: Deployment) -> None:
    limits = deployment.limits
    missing = {ODOMETRY}
    if deployment.settings.robot.motors.current_from != "effort":
        missing.add(CURRENT)
    for name in sorted(limits.measured(limits.needs_in(MODE))):
        if SOURCE_OF[name] in missing:
            raise InputError(f"The deployment needs {SOURCES[SOURCE_OF[name]]}, which a LowState lacks.")


def _on_the_player(deployment: Deployment, domain: int) -> RobotSettings:
    """Return the robot with the player's driver, and with only the sensors that a LowState has."""
    robot = deployment.settings.robot
    limits = deployment.limits
    odometry = robot.odometry
    if odometry.foot_sensors:
        odometry = dataclasses.replace(odometry, foot_sensors=False, contact_force=None)
    if deployment.robot.floating and "linear_velocity" in limits.needs_in(MODE):
        odometry = dataclasses.replace(odometry, source="estimate")
    motors = robot.motors
    if np.isfinite(limits.motors.torque_constant).all():
        motors = dataclasses.replace(motors, current_from="effort")
    return dataclasses.replace(
        robot,
        driver=dataclasses.replace(_motors_of(deployment), interface=LOOPBACK, domain=domain),
        joint_calibration=JointCalibrationSettings(),
        odometry=odometry,
        motors=motors,
    )


def _motors_of(deployment: Deployment) -> DriverSettings:
    """Return a Unitree driver with a motor for each joint. Of the user's own, it takes no topic or address."""
    own = deployment.settings.robot.driver
    if own is not None and own.type in UNITREE:
        kept = ("period", "names", "slots", "model", "motor_mode", "hold", "limp", "profile", "winding_trip")
        return DriverSettings(own.type, **{name: getattr(own, name) for name in kept})
    joints = deployment.joints
    model = identify_model(deployment.robot)
    if model is None:
        family = GO if len(joints) <= FAMILIES[GO].slots else HG
        motors = set(deployment.robot.joints)
    else:
        family = model.family
        motors = set(model.motors)
    if len(joints) > FAMILIES[family].slots:
        raise InputError(f"The policy has {len(joints)} joints, and a LowState has {FAMILIES[family].slots}.")
    is_numbered = model is not None and motors.issuperset(joints)
    return DriverSettings(
        family,
        slots={} if is_numbered else {joint: slot for slot, joint in enumerate(joints)},
        motor_mode=SERVO if model is None else None,
        limp=("*",) if motors.difference(joints) and (is_numbered or model is None) else (),
        profile=False,
    )


def _for_played_states(safety: SafetySettings) -> SafetySettings:
    """Return settings under which the same checks run, though the player's robot follows no command."""
    tracking = safety.tracking
    if tracking is not None:
        tracking = dataclasses.replace(tracking, duration=PATIENCE)
    return dataclasses.replace(
        safety,
        tracking=tracking,
        following=None,
        observation_patience=PATIENCE,
        halt_time=0.0,
        ramp_time=_RAMP_TIME,
    )
