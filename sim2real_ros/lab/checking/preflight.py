"""Everything that `check` can learn without the robot, gathered from each layer."""

from __future__ import annotations

import importlib.util
import os
from dataclasses import dataclass
from pathlib import Path

from sim2real_ros.deployment.advice import advice
from sim2real_ros.deployment.driver_settings import BUILT_IN, ROS2_CONTROL
from sim2real_ros.deployment.fingerprint import fingerprint
from sim2real_ros.deployment.loading import HARDWARE, Deployment
from sim2real_ros.deployment.storage import Storage
from sim2real_ros.deployment.units import doubtful_zones, implausible_values, widened_limits
from sim2real_ros.doctor.feetech import check_feetech_files
from sim2real_ros.doctor.needs import Need, start_needs, unmet_needs
from sim2real_ros.drivers.bridge import Bridge, driver_class
from sim2real_ros.drivers.memory_bus import MemoryBus
from sim2real_ros.drivers.network import check_link
from sim2real_ros.gates.outlook import impassable_gates, ledger_obstacles
from sim2real_ros.gates.signing import ed25519
from sim2real_ros.inputs.errors import InputError
from sim2real_ros.lab.checking.at_rest import runner_at_rest
from sim2real_ros.lab.checking.collisions import collision_warnings
from sim2real_ros.lab.checking.estimate import estimate_warnings, foot_sensor_needs
from sim2real_ros.lab.checking.readiness import hold_warnings, simulated_problems
from sim2real_ros.lab.checking.servos import doubtful_effort, servo_warnings
from sim2real_ros.lab.checking.trained_base import base_warnings
from sim2real_ros.lab.checking.twin_check import simulation_warnings, twin_problems
from sim2real_ros.safety.signal_checks import check_request


@dataclass(frozen=True)
class Preflight:
    """What `check` found, and what a start will need."""

    failures: list[str]  # a start is sure to be refused, or a guard is useless
    warnings: list[str]
    needs: list[Need]


def preflight(deployment: Deployment, home: Path | None) -> Preflight:
    """Check a deployment without moving a robot. `home` is the folder that holds its ledger."""
    settings = deployment.settings
    failures = _first_request(deployment) + implausible_values(deployment) + _missing_library(deployment)
    model_warnings: list[str] = []
    if importlib.util.find_spec("mujoco") is not None:  # a robot's computer may lack MuJoCo
        from sim2real_ros.lab.checking.model_reading import reading_differences

        misread, model_warnings = reading_differences(deployment)
        failures += misread
        if deployment.backend == HARDWARE:
            model_warnings += simulation_warnings(deployment)
    if deployment.backend == HARDWARE:
        bus_failures, bus_warnings = check_feetech_files(deployment)
        failures += _driver_refusal(deployment) + doubtful_effort(deployment) + bus_failures
        model_warnings += bus_warnings
    else:
        twin_failures, twin_warnings = twin_problems(deployment)
        failures += twin_failures
        model_warnings += twin_warnings
        if not twin_failures:  # or the simulator would refuse to start
            simulated_failures, simulated_warnings = simulated_problems(deployment)
            failures += simulated_failures
            model_warnings += simulated_warnings
    needs = start_needs(deployment) + foot_sensor_needs(deployment)
    storage = Storage.of(home, settings.name, deployment.backend)
    warnings = [
        *model_warnings,
        *unmet_needs(needs),
        *ledger_obstacles(storage, fingerprint(deployment)),
        *impassable_gates(settings.gates),
        *_missing_on_this_computer(deployment),
        *widened_limits(deployment),
        *doubtful_zones(deployment),
        *collision_warnings(deployment),
        *hold_warnings(deployment),
        *estimate_warnings(deployment),
        *servo_warnings(deployment),
        *advice(deployment),
        *base_warnings(deployment),
    ]
    return Preflight(failures, warnings, needs)


def _first_request(deployment: Deployment) -> list[str]:
    """Return the supervisor's findings on the policy's first request, from rest in the default pose."""
    runner, goal = runner_at_rest(deployment)
    while not runner.inferred:
        runner.step(goal)
    return [
        str(finding)
        for finding in check_request(runner.request, runner.inputs.state.position, deployment.limits)
    ]


def _driver_refusal(deployment: Deployment) -> list[str]:
    """Return why the driver will not start, if it will not.

    A built-in driver is made on a bus that leads nowhere. A user's own would open its device, so it is only
    looked up.
    """
    driver = deployment.settings.robot.driver
    try:
        if driver is not None and driver.type in BUILT_IN:
            Bridge(deployment, MemoryBus())
        elif driver is not None:
            driver_class(deployment)
    except InputError as error:
        return [f"The driver will not start. {error}"]
    return []


def _missing_library(deployment: Deployment) -> list[str]:
    try:
        if deployment.settings.gates.approval.keys:
            ed25519()
    except InputError as error:
        return [f"The stack will not start, since gates.approval.keys is set. {error}"]
    return []


def _missing_on_this_computer(deployment: Deployment) -> list[str]:
    """Warn of missing message packages and CPUs. They are no failures, since the stack may run elsewhere."""
    settings = deployment.settings
    packages = {kind.partition("/")[0] for kind in settings.topics.extra.values()}
    found = [
        f"The stack will not start on this computer until the message package {package} is built and sourced."
        for package in sorted(packages)
        if importlib.util.find_spec(package) is None
    ]
    driver = settings.robot.driver
    asks_a_manager = driver is not None and (driver.type == ROS2_CONTROL or driver.activate)
    if (
        deployment.backend == HARDWARE
        and asks_a_manager
        and not importlib.util.find_spec("controller_manager_msgs")
    ):
        found.append(
            "No run with motors will start on this computer until ros2_control's messages are sourced."
        )
    try:
        check_link(deployment)
    except InputError as error:
        found.append(f"The stack will not start on this computer. {error}")
    for role, wanted in settings.runtime.scheduling.items():
        if wanted.cpus and not set(wanted.cpus) & os.sched_getaffinity(0):
            found.append(f"The {role} process will not start on this computer, which lacks its CPUs.")
    return found
