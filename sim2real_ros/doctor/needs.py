"""What a start will wait for, as far as the deployment file shows it."""

from __future__ import annotations

from dataclasses import dataclass

from sim2real_ros.deployment.driver_settings import BUILT_IN, FEETECH, UNITREE
from sim2real_ros.deployment.loading import HARDWARE, Deployment
from sim2real_ros.doctor.survey import SENSORS
from sim2real_ros.robot.state import SOURCE_OF, SOURCES
from sim2real_ros.safety.authority import Mode


@dataclass(frozen=True)
class Need:
    """A topic without which a run is refused, and what would publish it."""

    what: str
    topic: str
    first_mode: str  # no run starts without it, from this mode on
    reason: str
    publisher: str | None  # None if the stack has nothing that could publish it


def start_needs(deployment: Deployment) -> list[Need]:
    """Return every topic without which `start` is refused."""
    settings = deployment.settings
    limits = deployment.limits
    needs = []
    for index, source in enumerate(SOURCES):
        modes = [mode for mode in Mode if any(SOURCE_OF[field] == index for field in limits.needs_in(mode))]
        computed = source == "current" and settings.robot.motors.current_from == "effort"
        if modes and not computed:
            key, _ = SENSORS[source]
            topic = getattr(settings.topics, key)
            publisher = _publisher(deployment, source)
            needs.append(Need(source, topic, modes[0].label, limits.reason_for(index), publisher))
    for topic, array in settings.policy.arrays.items():
        simulated = deployment.backend != HARDWARE and array.simulated is not None
        publisher = "a constant" if simulated else None
        needs.append(Need("an array", topic, Mode.SHADOW.label, "the policy observes it", publisher))
    for name, camera in settings.policy.cameras.items():
        publisher = None if deployment.backend == HARDWARE else "the simulator"
        needs.append(
            Need("frames", camera.topic, Mode.SHADOW.label, f"they are the camera {name}", publisher)
        )
    for topic in settings.topics.estops:
        # `watch --heartbeat` and `estop --heartbeat` serve the first topic alone.
        publisher = "watch --heartbeat, or your button" if topic == settings.topics.estops[0] else None
        reason = "it shows that the e-stop works"
        needs.append(Need("a heartbeat", topic, settings.safety.heartbeat_from, reason, publisher))
    return needs


def unmet_needs(needs: list[Need]) -> list[str]:
    """Return a sentence for each need that a node of the user's must meet."""
    runs = {
        "shadow": "Every run",
        "tethered": "Every tethered or powered run",
        "powered": "Every powered run",
    }
    return [
        f"{runs[need.first_mode]} will be refused until a node of yours publishes {need.what} on {need.topic}: "
        f"{need.reason}, and nothing in this stack gives it."
        for need in needs
        if need.publisher is None
    ]


def _publisher(deployment: Deployment, source: str) -> str | None:
    driver = deployment.settings.robot.driver
    if deployment.backend != HARDWARE:
        return "the simulator"
    if driver is None:
        return None
    if driver.type == FEETECH:
        return "the driver" if source in ("joints", "current", "temperature", "voltage") else None
    if driver.type not in BUILT_IN:
        return "your driver, if it reports that"
    given = {"joints", *(name for name in ("current", "temperature") if getattr(driver, name))}
    if driver.effort_is == "current":
        given.add("current")
    if driver.type in UNITREE:
        given |= {"imu", "temperature", "voltage"}
    return "the driver" if source in given else None
