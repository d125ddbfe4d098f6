"""True rates, gaps, and what the stamps say."""

from __future__ import annotations

from collections import defaultdict

import numpy as np

from sim2real_ros.deployment.loading import HARDWARE, Deployment
from sim2real_ros.doctor.survey import JOINT_STATE, SENSORS, Diagnosis, Survey, listed, needed_sources
from sim2real_ros.robot.quantities import Array
from sim2real_ros.wire.cdr import Cursor
from sim2real_ros.wire.sensors import JointStateDecoder

_FAST = ("joints", "imu", "odometry")
_RATE_SLACK = 0.9


def check_timing(deployment: Deployment, survey: Survey, diagnosis: Diagnosis) -> None:
    """Measure each sensor's rate, and add findings about low rates, gaps, stamps and competing publishers."""
    timeouts = deployment.settings.safety.timeouts
    ages = {}
    clock = sim_clock(deployment, survey, diagnosis)
    end = survey.seconds if clock is None else clock[1, -1]
    for source in needed_sources(deployment):
        key, kind = SENSORS[source]
        name = survey.resolve(getattr(deployment.settings.topics, key))
        streams = _streams(survey.messages[name], kind, deployment.joints)
        if not streams:
            continue
        _check_competing_publishers(survey, diagnosis, name, list(streams))
        slowest = min(streams.values(), key=lambda stream: stream.shape[1])  # it sets the rate
        arrivals, stamps = slowest
        if clock is not None:  # rates and gaps count in simulated time
            arrivals = np.interp(arrivals, *clock)
        span = np.ptp(arrivals)
        rate = (len(arrivals) - 1) / span if span else len(arrivals) / survey.seconds
        diagnosis.rates[name] = rate
        setting = "slow_state" if source in ("temperature", "voltage") else "state"
        gap = np.diff([*arrivals, end]).max()
        timeout = getattr(timeouts, setting)
        wanted = 1 / deployment.limits.policy_period
        if source in _FAST and rate < _RATE_SLACK * wanted:
            problem = f"{name} comes at {rate:.1f} Hz, and the policy runs at {wanted:g} Hz."
            diagnosis.add("low rate", problem, f"Publish it at {wanted:g} Hz or more.")
        elif gap > timeout:
            problem = (
                f"{name} paused for {gap:.2f} s, and the supervisor stops the robot after {timeout:g} s."
            )
            fix = f"Look for an overloaded link or computer, or raise safety.timeouts.{setting}."
            diagnosis.add("gap", problem, fix)
        if _check_stamps(diagnosis, name, stamps) and source in _FAST:
            ages[name] = float(np.median(survey.started + arrivals - stamps))
    _check_skew(deployment, survey, diagnosis, ages)


def sim_clock(deployment: Deployment, survey: Survey, diagnosis: Diagnosis) -> Array | None:
    """Return rows of arrival time and simulated time, or None if the deployment has no such clock to follow."""
    if not deployment.uses_sim_time:
        if deployment.backend == HARDWARE and survey.publishers["/clock"]:
            diagnosis.unchecked.append(
                "Whether /clock is this robot's. If so, set `runtime.use_sim_time: true`."
            )
        return None
    clock = np.array([(arrival, Cursor(data).time()) for arrival, data in survey.messages["/clock"]]).T
    if clock.size and clock[1, -1] > clock[1, 0] and (np.diff(clock[1]) >= 0).all():
        return clock
    problem = "runtime.use_sim_time is set, and the time on /clock is absent, stands still or goes back."
    diagnosis.add("clock", problem, "Run one simulator that publishes it, and do not pause it.")
    return None


def _streams(
    messages: list[tuple[float, bytes]], kind: str, joints: tuple[str, ...]
) -> dict[frozenset[str], Array]:
    """Return rows of arrival time and stamp, for each set of our joints that the messages hold."""
    found = defaultdict(list)
    decode = JointStateDecoder().decode
    for arrival, data in messages:
        part = frozenset(joints)
        if kind == JOINT_STATE:
            names, *_ = decode(data)
            part = part.intersection(names)
        if part:
            found[part].append((arrival, Cursor(data).time()))
    return {part: np.array(rows).T for part, rows in found.items()}


def _check_competing_publishers(
    survey: Survey, diagnosis: Diagnosis, name: str, parts: list[frozenset[str]]
) -> None:
    """Add a finding if several publishers share a topic, unless each has joints of its own."""
    nodes = [publisher.node for publisher in survey.publishers[name]]
    if len(nodes) < 2:
        return
    name_lists = 1
    if survey.publishers[name][0].kind == JOINT_STATE:
        name_lists = len({JointStateDecoder().decode(data)[0] for _, data in survey.messages[name]})
    overlap = sum(map(len, parts)) > len(frozenset().union(*parts))
    if len(nodes) > name_lists or overlap:
        fix = "Keep one. A joint_state_publisher, or a simulator beside the robot, is the usual cause."
        diagnosis.add("competing publisher", f"{listed(nodes)} all publish the same readings on {name}.", fix)


def _check_stamps(diagnosis: Diagnosis, name: str, stamps: Array) -> bool:
    """Add a finding if the stamps are absent, stand still or go backward. Return whether they are usable."""
    backward = int((np.diff(stamps) < 0).sum())
    if not stamps.any():
        problem = f"{name} has no stamps, so its age and the loop's delay cannot be known."
    elif len(stamps) > 2 and not np.ptp(stamps):
        problem = f"The stamps of {name} stand still, so the supervisor takes it for stale."
    elif backward > 0.02 * len(stamps):
        problem = f"{backward} of {len(stamps)} stamps on {name} go backward, and are dropped."
    else:
        return True
    diagnosis.add("stamps", problem, "Stamp each message with the time of its measurement.")
    return False


def _check_skew(deployment: Deployment, survey: Survey, diagnosis: Diagnosis, ages: dict[str, float]) -> None:
    limit = deployment.limits.max_latency
    fix = "Synchronize the computers' clocks (chrony or PTP), and look for a queue."
    if survey.publishers["/clock"] or survey.publishers[survey.resolve("clock")]:
        diagnosis.unchecked.append("Stamps against this computer's clock: a simulator publishes its own.")
        first = next(iter(ages), "")
        ages = {name: age - ages[first] for name, age in ages.items()}
        reference = f"those of {first}"
        fix = "Give every node the same use_sim_time."
    else:
        reference = "this computer's clock"
    for name, age in ages.items():
        if abs(age) > limit:
            way = "behind" if age > 0 else "ahead of"
            diagnosis.add("stamp skew", f"The stamps of {name} are {abs(age):.3f} s {way} {reference}.", fix)
