"""What only a Feetech bus tells: whether each servo answers, and is the one that was calibrated."""

from __future__ import annotations

import math
import time
from collections.abc import Callable
from pathlib import Path

from sim2real_ros.deployment.loading import HARDWARE, Deployment
from sim2real_ros.doctor.diagnosis import diagnose
from sim2real_ros.doctor.survey import SENSORS, Diagnosis, Survey
from sim2real_ros.drivers.feetech import FeetechDriver, checked_servos
from sim2real_ros.drivers.feetech_bus import load_library
from sim2real_ros.drivers.feetech_calibration import feetech_settings
from sim2real_ros.drivers.feetech_registers import MODELS
from sim2real_ros.drivers.memory_bus import MemoryBus
from sim2real_ros.drivers.port import Port
from sim2real_ros.inputs.errors import InputError

_REPORTED = ("joints", "current", "temperature", "voltage")
_MOST_MISSED = 0.02  # of a servo's replies; ours


def has_feetech_bus(deployment: Deployment) -> bool:
    """Return whether this deployment, on this back end, drives a Feetech bus."""
    return deployment.backend == HARDWARE and feetech_settings(deployment) is not None


def check_feetech_files(deployment: Deployment) -> tuple[list[str], list[str]]:
    """Return the failures and the warnings that can be known without opening the port."""
    settings = feetech_settings(deployment)
    if settings is None or deployment.backend != HARDWARE:
        return [], []
    try:
        warnings = [servo.doubt for servo in checked_servos(deployment) if servo.doubt]
    except InputError as error:
        return [f"The driver will not start. {error}"], []
    try:
        load_library()
    except InputError as error:
        warnings.append(f"The stack will not start on this computer. {error}")
    if not Path(settings.port).is_char_device():
        warnings.append(f"No run will start on this computer until the arm is plugged in as {settings.port}.")
    return [], warnings


def diagnose_feetech(deployment: Deployment, survey: Survey) -> Diagnosis:
    """Run the doctor's checks. Unless a driver is running, first read the servos as it would, and write nothing."""
    publishers = survey.publishers[survey.resolve(deployment.settings.topics.joint_states)]
    if any(publisher.node == survey.resolve("driver") for publisher in publishers):
        diagnosis = diagnose(deployment, survey)
        diagnosis.unchecked.append(
            "The running driver has the serial port. `status` shows what its servos say."
        )
        return diagnosis

    bus = MemoryBus()
    for source in _REPORTED:
        key, kind = SENSORS[source]
        topic = getattr(deployment.settings.topics, key)
        bus.subscribe_sensor(topic, kind, _collector(survey, bus, topic))
    driver = FeetechDriver(Port(deployment, bus))
    try:
        problem, answers = _listen(driver, bus, survey)
    finally:
        driver.close()

    # Without the servos, every other finding would be of a missing topic, and would only mislead.
    diagnosis = diagnose(deployment, survey) if answers else Diagnosis()
    if problem:
        diagnosis.add("servo bus", problem, "No run starts until it is gone. See docs/how-to/so101.md.")
    elif not answers:
        diagnosis.add("servo bus", driver.link.problem, "Listen for longer, with --seconds.")
    if answers:
        _add_servos(driver, answers, diagnosis)
    return diagnosis


def _collector(survey: Survey, bus: MemoryBus, topic: str) -> Callable[[bytes], None]:
    messages = survey.messages[survey.resolve(topic)]
    return lambda data: messages.append((bus.time - survey.started, data))


def _listen(driver: FeetechDriver, bus: MemoryBus, survey: Survey) -> tuple[str, list[set[int]]]:
    """Poll for as long as the survey lasted. Return the last problem, and who answered each poll of a live bus."""
    period = driver.port.settings.period
    unchecked = driver.port.problem
    problem = ""
    answers = []
    start = time.monotonic()
    while (elapsed := time.monotonic() - start) < survey.seconds:
        bus.time = survey.started + elapsed
        driver.poll()
        if driver.port.problem not in ("", unchecked):
            problem = driver.port.problem
        if not driver.link.problem:
            answers.append(set(driver.states))
        time.sleep(max(start + elapsed + period - time.monotonic(), 0))
    return problem, answers


def _add_servos(driver: FeetechDriver, answers: list[set[int]], diagnosis: Diagnosis) -> None:
    """Say where each joint is, for the owner to hold against the arm, and name those whose replies get lost."""
    positions = driver.port.calibration.to_joints(driver.port.readings)[0]
    for index, servo in enumerate(driver.servos):
        missed = sum(index not in answered for answered in answers)
        if missed > _MOST_MISSED * len(answers):
            problem = f"{missed} of {len(answers)} replies of {servo} were damaged or late."
            fix = "Check its cable and the power supply, or raise robot.driver.feetech.reply_timeout."
            diagnosis.add("lost replies", problem, fix)
        setup = driver.link.setups[index]
        line = f"{servo} is at {math.degrees(positions[index]):.1f}°"
        if index in driver.states:
            state = driver.states[index]
            line += f", {state.celsius} °C and {state.volts:g} V, with torque {'on' if state.torque_on else 'off'}"
        model = MODELS.get(setup.model, setup.model)
        diagnosis.unchecked.append(f"{line}. {model}, firmware {setup.firmware}, P, I and D {setup.gains}.")
    diagnosis.unchecked += [servo.doubt for servo in driver.servos if servo.doubt]
    diagnosis.unchecked.append(
        "I cannot tell whether these angles are the description's. Compare them with the arm."
    )
