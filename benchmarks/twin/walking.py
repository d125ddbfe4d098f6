"""Walking logs of the Go1 and the G1, made in Gazebo and fitted in MuJoCo from their encoders and IMU alone."""

import numpy as np

from benchmarks.twin.walking_logs import CACHE, deployment, drawn, onboard, record
from sim2real_ros.inputs.errors import InputError
from sim2real_ros.lab.gap.attribution import measure_gap
from sim2real_ros.lab.identify.bench import Drive
from sim2real_ros.lab.identify.fit import identify
from sim2real_ros.robot.calibration import JointTwin

SEEDS = range(30)
TARGETS = {"payload": 0.15, "gain": 0.10, "delay": 0.002}  # shares of the truth, and s
MOST_FALSE = 0.10  # of the clean logs


def score(data, walk, cache=CACHE):
    """Return the errors of the twin that `identify` writes for a walk, and the causes that `gap` names.

    The errors of gain and delay are those of the worst joint.
    """
    described = deployment(data, walk.robot, cache=cache)
    log = onboard(record(data, walk, cache))
    drive = Drive(deployment=described)
    gap = measure_gap(log, described.robot, drive)
    causes = [(cause.mechanism, cause.joint) for cause in gap.attribution.causes]
    result = {
        "seed": walk.seed,
        "clean": walk.clean,
        "diagnosis": gap.attribution.diagnosis,
        "passed": gap.figures.passed,
        "causes": causes,
        "false": [cause for cause in causes if not _is_true(walk, described.joints, *cause)],
    }
    if walk.clean:
        return result
    try:
        fitted = identify([log], described.robot, drive)
    except InputError as error:
        return result | dict.fromkeys(TARGETS, np.inf) | {"error": str(error)}
    payloads = [each["payload"] for each in fitted.bodies.values() if "payload" in each]
    payload = sum(walk.payloads.values())
    twins = {name: fitted.calibration.joints.get(name, JointTwin()) for name in described.joints}
    gains = walk.gains(described.joints)
    friction = fitted.bodies["floor"]["floor_friction"]
    covered = [sum(each.low for each in payloads) <= payload <= sum(each.high for each in payloads)]
    for name, each in fitted.joints.items():
        covered.append(each["gain"].low <= gains[name] <= each["gain"].high)
        covered.append(each["delay"].low <= walk.delay <= each["delay"].high)
    return result | {
        "payload": abs(sum(each.value for each in payloads) / payload - 1),
        "payload_kg": sum(each.value for each in payloads) - payload,
        "gain": max(abs(twin.gain / gains[name] - 1) for name, twin in twins.items()),
        "delay": max(abs(twin.delay - walk.delay) for twin in twins.values()),
        "covered": covered,
        "floor": (walk.floor_friction, friction.low, friction.value, friction.high),
    }


def walking(data, seeds=SEEDS):
    """Score the walks of these seeds. Every faulty log must meet each target."""
    try:
        scores = [score(data, drawn(seed)) for seed in seeds]
    except InputError as error:  # as when Gazebo is absent
        return {"measured": f"not measured: {error} Mend that, and pass --again", "met": False}
    clean = [each for each in scores if each["clean"]]
    faulty = [each for each in scores if not each["clean"]]
    within = {name: sum(each[name] <= most for each in faulty) for name, most in TARGETS.items()}
    worst = {name: max(each[name] for each in faulty) for name in TARGETS}
    false = sum(bool(each["false"]) for each in clean)
    return {
        "measured": (
            f"of {len(faulty)} faulty logs, payload in {within['payload']} (worst {worst['payload']:.0%}), "
            f"gains in {within['gain']} (worst {worst['gain']:.1%}), "
            f"delay in {within['delay']} (worst {1e3 * worst['delay']:.1f} ms); "
            f"a cause on {false} of {len(clean)} clean logs"
        ),
        "met": min(within.values()) == len(faulty) and false <= MOST_FALSE * len(clean),
        "logs": scores,
    }


def _is_true(walk, joints, mechanism, place):
    """Return whether a walk has this cause. A payload moves its link's centre of mass."""
    gains = walk.gains(joints)
    return {
        "mass": bool(walk.payloads),
        "center_of_mass": bool(walk.payloads),
        "gain": walk.gain != 1 if place is None else gains.get(place) != walk.gain,
        "delay": bool(walk.delay) and place is None,
        "viscous_damping": bool(walk.damping) and place is None,
        "floor_friction": walk.floor_friction is not None,
    }.get(mechanism, False)
