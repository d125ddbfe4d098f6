"""Would ros2_control's controllers take the driver's commands, and mean the same by them?"""

from __future__ import annotations

from sim2real_ros.deployment.driver_settings import CONTROLLERS
from sim2real_ros.deployment.loading import HARDWARE, Deployment
from sim2real_ros.doctor.survey import Diagnosis, Survey
from sim2real_ros.drivers.controller_checks import ControllerChecks


def check_controllers(deployment: Deployment, survey: Survey, diagnosis: Diagnosis) -> None:
    """Add findings about each controller's state, interface and joints."""
    driver = deployment.settings.robot.driver
    if deployment.backend != HARDWARE or driver is None or driver.type not in CONTROLLERS:
        return
    facts = survey.controllers
    checks = ControllerChecks(deployment, facts)
    for mismatch in checks.mismatches():
        diagnosis.add(*mismatch)
    if survey.unanswered:
        diagnosis.add(
            "controller manager", survey.unanswered, "See that it runs, and that SROS 2 allows the call."
        )
    for output in checks.inactive():
        controller = facts.ours[output.topic]
        if driver.activate:
            diagnosis.unchecked.append(
                f"Whether {controller.name} can be activated: a run with motors does that."
            )
        elif controller.state == "inactive":
            diagnosis.add(*checks.inactivity(output))
    diagnosis.unchecked += checks.doubts()
    for output in driver.outputs:
        if output.kind == "forward" and not facts.parameters.get(output.topic, {}).get("joints"):
            diagnosis.unchecked.append(
                f"The order of joints on {survey.resolve(output.topic)}: no controller told its own."
            )
