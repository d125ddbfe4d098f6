"""True rates, gaps, and what the stamps say."""

from __future__ import annotations

from collections import defaultdict

import numpy as np

from sim2real_ros.deployment.loading import Deployment
from sim2real_ros.doctor.survey import JOINT_STATE, SENSORS, Diagnosis, Survey, listed, needed_sources
from sim2real_ros.robot.quantities import Array
from sim2real_ros.wire.cdr import Cursor
from sim2real_ros.wire.sensors import JointStateDecoder

_FAST = ("joints", "imu", "odometry")
_RATE_SLACK = 0.9


def check_timing(deployment: Deployment, survey: Survey, diagnosis: Diagnosis) -> None:
    timeouts = deployment.settings.safety.timeouts
    ages = {}
    for source in needed_sources(deployment):
        key, kind = SENSORS[source]
        name = survey.resolve(getattr(deployment.settings.topics, key))
        streams = _streams(survey.messages[name], kind, deployment.joints)
        if not streams:
            continue
        _check_doubles(survey, diagnosis, name, list(streams))
        came, stamps = min(
            streams.values(), key=lambda stream: stream.shape[1]
        )  # the slowest part sets the rate
        diagnosis.rates[name] = rate = (
            (len(came) - 1) / np.ptp(came) if np.ptp(came) else len(came) / survey.seconds
        )
        setting = "slow_state" if source in ("temperature", "voltage") else "state"
        gap = np.diff([*came, survey.seconds]).max()
        timeout = getattr(timeouts, setting)
        wanted = 1 / deployment.limits.policy_period
        if source in _FAST and rate < _RATE_SLACK * wanted:
            problem = f"{name} comes at {rate:.1f} Hz, and the policy runs at {wanted:g} Hz."
            diagnosis.add("low rate", problem, f"Publish it at {wanted:g} Hz or more.")
        elif gap > timeout:
            problem = (
                f"{name} paused for {gap:.2f} s, and the supervisor stops the robot after {timeout:g} s."
            )
            diagnosis.add(
                "gap",
                problem,
                f"Look for an overloaded link or computer, or raise safety.timeouts.{setting}.",
            )
        if _check_stamps(diagnosis, name, stamps) and source in _FAST:
            ages[name] = float(np.median(survey.started + came - stamps))
    _check_skew(deployment, survey, diagnosis, ages)


def _streams(
    messages: list[tuple[float, bytes]], kind: str, joints: tuple[str, ...]
) -> dict[frozenset[str], Array]:
    """Rows of arrival and stamp, for each set of our joints that the messages hold."""
    found = defaultdict(list)
    decode = JointStateDecoder().decode
    for came, data in messages:
        part = frozenset(decode(data)[0]).intersection(joints) if kind == JOINT_STATE else frozenset(joints)
        if part:
            found[part].append((came, Cursor(data).time()))
    return {part: np.array(rows).T for part, rows in found.items()}


def _check_doubles(survey: Survey, diagnosis: Diagnosis, name: str, parts: list[frozenset[str]]) -> None:
    """Several publishers may share a topic, if each has joints of its own."""
    nodes = [publisher.node for publisher in survey.publishers[name]]
    lists = (
        {JointStateDecoder().decode(data)[0] for _, data in survey.messages[name]}
        if len(nodes) > 1 and (survey.publishers[name][0].kind == JOINT_STATE)
        else {()}
    )
    if len(nodes) > 1 and (len(nodes) > len(lists) or sum(map(len, parts)) > len(frozenset().union(*parts))):
        fix = "Keep one. A joint_state_publisher, or a simulator beside the robot, is the usual cause."
        diagnosis.add("competing publisher", f"{listed(nodes)} all publish the same readings on {name}.", fix)


def _check_stamps(diagnosis: Diagnosis, name: str, stamps: Array) -> bool:
    fix = "Stamp each message with the time of its measurement."
    if not stamps.any():
        diagnosis.add(
            "stamps", f"{name} has no stamps, so its age and the loop's delay cannot be known.", fix
        )
    elif len(stamps) > 2 and not np.ptp(stamps):
        diagnosis.add(
            "stamps", f"The stamps of {name} stand still, so the supervisor takes it for stale.", fix
        )
    elif (backward := int((np.diff(stamps) < 0).sum())) > 0.02 * len(stamps):
        diagnosis.add(
            "stamps", f"{backward} of {len(stamps)} stamps on {name} go backward, and are dropped.", fix
        )
    else:
        return True
    return False


def _check_skew(deployment: Deployment, survey: Survey, diagnosis: Diagnosis, ages: dict[str, float]) -> None:
    limit = deployment.limits.max_latency
    fix = "Synchronize the computers' clocks (chrony or PTP), and look for a queue."
    if survey.publishers["/clock"] or survey.publishers[survey.resolve("clock")]:
        diagnosis.unchecked.append("Stamps against this computer's clock: a simulator publishes its own.")
        ages = {name: age - next(iter(ages.values())) for name, age in ages.items()}
        reference = f"those of {next(iter(ages), '')}"
        fix = "Give every node the same use_sim_time."
    else:
        reference = "this computer's clock"
    for name, age in ages.items():
        if abs(age) > limit:
            way = "behind" if age > 0 else "ahead of"
            diagnosis.add("stamp skew", f"The stamps of {name} are {abs(age):.3f} s {way} {reference}.", fix)
