"""Check on seeded logs, each with one injected fault or none, that the fault is named and measured."""

import tempfile
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from benchmarks.twin.arm import FAULTS, JOINTS, Arm, multisine, plant, record
from sim2real_ros.lab.gap.attribution import measure_gap
from sim2real_ros.lab.identify.bench import Drive
from sim2real_ros.lab.identify.fit import identify
from sim2real_ros.lab.identify.mechanisms import COMMON
from sim2real_ros.logs.recording import Recording
from sim2real_ros.robot.description import Robot
from sim2real_ros.robot.loading import load_robot
from sim2real_ros.robot.quantities import PerJoint

SECONDS = 10


@dataclass
class Case:
    """One synthetic log, the model without the fault, and the true arm that made the log."""

    log: Recording
    robot: Robot
    drive: Drive
    truth: Arm
    fault: str | None
    joint: int


def draw_case(seed, fault, folder):
    """Return a case with a random arm and sensor, and `fault` at a random joint. Its model is written to `folder`."""
    random = np.random.default_rng(seed)
    arm = Arm.drawn(random)
    commands = multisine(random, SECONDS, 0.02)
    joint = int(random.integers(2))
    truth = plant(arm, fault, joint, commands, random)[0] if fault else arm
    log = record(
        truth,
        commands,
        random,
        sample_period=random.choice([0.004, 0.005, 0.01]),
        noise=random.uniform(2e-4, 1e-3),
        memory=random.choice([0.0, 0.8]),
        bits=random.choice([12, 14]),
    )
    path = Path(folder) / f"arm{seed}.xml"
    path.write_text(arm.mjcf())
    drive = Drive(PerJoint(arm.values["kp"][0]), PerJoint(arm.values["kd"][0]))
    return Case(log, load_robot(path), drive, truth, fault, joint)


def cases(count, first_seed, clean=False):
    """Yield `count` cases that take each fault in turn, or that have none if `clean`."""
    with tempfile.TemporaryDirectory() as folder:
        for k in range(count):
            yield draw_case(first_seed + k, None if clean else list(FAULTS)[k % len(FAULTS)], folder)


def attribution(planted=200, clean=100, first_seed=10_000):
    """Count how often `gap` ranks the injected fault first, and how often it names a cause in a clean log.

    The first cause must have both the right mechanism and the right joint.
    """
    misses = []
    false_alarms = []
    for case in cases(planted, first_seed):
        causes = measure_gap(case.log, case.robot, case.drive).attribution.causes
        named = (causes[0].mechanism, causes[0].joint) if causes else None
        if named != (case.fault, JOINTS[case.joint]):
            misses.append(
                {"log": case.robot.path.stem, "planted": (case.fault, JOINTS[case.joint]), "named": named}
            )
    for case in cases(clean, first_seed + planted, clean=True):
        if causes := measure_gap(case.log, case.robot, case.drive).attribution.causes:
            false_alarms.append({"log": case.robot.path.stem, "named": causes[0].mechanism})
    right = 1 - len(misses) / planted
    alarms = len(false_alarms) / clean
    return {
        "measured": f"right cause first in {planted - len(misses)} of {planted}; "
        f"a cause claimed on {len(false_alarms)} of {clean} clean logs",
        "met": right >= 0.9 and alarms <= 0.05,
        "misses": misses,
        "false_alarms": false_alarms,
    }


def parameters(count=200, first_seed=20_000):
    """Measure how closely `identify` finds each injected fault, and how often its intervals cover the truth.

    Coverage counts an interval whether or not it is narrow enough to be called identifiable.
    """
    errors = {fault: [] for fault in FAULTS}
    covered = []
    others = []
    known = []
    misses = []
    for case in cases(count, first_seed):
        result = identify([case.log], case.robot, case.drive)
        owner = (
            result.bodies[f"link{case.joint + 1}"]
            if case.fault == "mass"
            else result.joints[JOINTS[case.joint]]
        )
        found = owner[case.fault]
        truth = case.truth.values[case.fault][case.joint]
        error = abs(found.value - truth) if case.fault == "delay" else abs(found.value / truth - 1)
        errors[case.fault].append(error)
        covered.append(found.low <= truth <= found.high)
        known.append(found.identifiable)
        if error > (1e-3 if case.fault == "delay" else 0.1):
            miss = {"log": case.robot.path.stem, "fault": case.fault, "truth": truth, "found": found.value}
            misses.append({**miss, "identifiable": found.identifiable})
        for k, joint in enumerate(JOINTS):
            unchanged = (
                (name, result.joints[joint][name]) for name in COMMON if (name, k) != (case.fault, case.joint)
            )
            others += [e.low <= case.truth.values[name][k] <= e.high for name, e in unchanged]
    delays = errors.pop("delay")
    rest = np.concatenate(list(errors.values()))
    return {
        "measured": f"delay within 1 ms in {np.sum(np.array(delays) <= 1e-3)} of {len(delays)} "
        f"(worst {1e3 * max(delays):.2f} ms); others within 10% in {np.sum(rest <= 0.1)} of {len(rest)} "
        f"(median {np.median(rest):.1%}); intervals cover {np.mean(covered):.1%} of the injected values "
        f"and {np.mean(others):.1%} of the rest",
        "met": bool(not misses and min(np.mean(covered), np.mean(others)) >= 0.88),
        "identifiable": float(np.mean(known)),
        "worst": {fault: max(each, default=0.0) for fault, each in errors.items()},
        "misses": misses,
    }
