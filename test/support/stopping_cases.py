"""Drawn stops of an arm, judged by the simulator's true state alone.

In `test/`, `python -m support.stopping_cases FIRST COUNT` plays those seeds, and prints what was violated as JSON.
"""

import json
import math
import sys
from dataclasses import dataclass
from multiprocessing import Pool

import numpy as np

from sim2real_ros.deployment.settings import VERSION
from sim2real_ros.safety.authority import Mode, Phase
from support.stopping_rig import HARDWARE, KP_OF_ARM, RANGE, Rig, arm_settings

SCENES = (*("rest", "moving", "zone", "range", "blocked") * 3, "loaded", "loaded", "grip", "grip", "hot")
AFTERMATHS = ("nothing", "deadman", "pushed", "moved", "armed again")
EFFORT_LIMITS = np.array([60.0, 80, 50, 15, 15, 10])
REACH = 0.8  # m
RESTING_SCENES = ("rest", "loaded", "grip")
TABLE = {"name": "table", "frame": "tool", "keep": "outside", "min": [-1, -1, -1], "max": [1, 1, 0.03]}


def lose_states(rig):
    rig.hardware.silent_until = rig.time + 0.2


CAUSES = {
    "e-stop": lambda rig: rig.guard.estops.press(rig.time),
    "ordinary stop": lambda rig: setattr(rig, "phase", Phase.STOP),
    "NaN request": lambda rig: setattr(rig, "spoil", math.nan),
    "policy dies": lambda rig: rig.dead.add("policy"),
    "gate manager dies": lambda rig: rig.dead.add("gates"),
    "supervisor dies": lambda rig: rig.dead.add("supervisor"),
    "driver dies": Rig.kill_the_driver,
    "battery topic stops": lambda rig: rig.dead.add("battery"),
    "joint states pause": lose_states,
    "computer pauses": lambda rig: rig.pause(0.15),
}


@dataclass
class Case:
    seed: int = 0
    scene: str = "rest"
    cause: str = "e-stop"
    aftermath: str = "nothing"
    action: str = "position"
    hardware: str = "pd"
    safe_state: str = "hold"
    stiffness: float = 1.0  # of the hold, against the policy's
    version: int = 1
    mode: Mode = Mode.POWERED
    margin: float = 0.0
    payload: float = 0.0  # kg; the arm is rated for 4
    noise: float = 0.0
    speed: float = 1.0  # rad/s
    joint: int = 1
    pose: tuple = (0.0, 0.4, 1.3, 0.8, 0.0, 0.0)


def drawn(seed):
    random = np.random.default_rng(seed)

    def pick(options):
        return list(options)[random.integers(len(options))]

    case = Case(seed, pick(SCENES), pick(CAUSES), pick(AFTERMATHS), hardware=pick(HARDWARE))
    interface = HARDWARE[case.hardware][0]
    # Only what a deployment can say: a position interface takes positions, and cannot damp.
    actions = ("position", "position_increment", "velocity", "effort")
    case.action = pick(actions[: {"position": 2, "velocity": 3}.get(interface, 4)])
    case.safe_state = "hold" if interface == "position" else pick(("hold", "hold", "hold", "damp"))
    case.stiffness = 1.0 if interface == "position" else pick((1.0, 0.6, 1.5))
    case.version, case.mode = min(pick((1, 2)), VERSION), pick((Mode.TETHERED, Mode.POWERED))
    case.margin, case.payload = pick((0.0, 0.0, 0.1, 0.5)), pick((0.0, random.uniform(0, 4), 4.0))
    case.noise, case.joint = pick((0.0, 1.0)), pick(range(5))
    case.speed = math.exp(random.uniform(math.log(0.05), math.log(3.0 if case.mode == Mode.POWERED else 2.4)))
    case.pose = tuple(random.uniform(-0.8, 0.8, 6) * RANGE)
    if case.scene == "range":  # braking that allows for the load and the deadman is a default of version 2
        case.version = VERSION
    if case.scene == "hot":  # the one scene that needs a setting, which needs the motors in our hands
        case.hardware = pick(("pd", "effort"))
        case.safe_state = "hold"
        case.payload = 4.0
        case.cause = pick(("e-stop", "ordinary stop", "policy dies"))
    return case


def rig_for(case):
    settings = arm_settings(case.action, case.hardware, case.payload, case.version)
    pose = np.array(case.pose)
    safety = settings["safety"]
    safety["safe_state"]["kp"] = (case.stiffness * KP_OF_ARM).tolist()
    safety["timeouts"] = {"slow_state": 0.3}
    safety["envelopes"][case.mode.label] = safety["envelopes"].get(case.mode.label, {})
    safety["envelopes"][case.mode.label]["position_margin"] = case.margin
    if case.safe_state == "damp":  # as an arm that carries its own weight may
        safety["safe_state"] = "damp"
        settings["simulation"]["gravity_compensation"] = True
    if case.scene == "zone":
        safety["zones"], pose = [TABLE], np.array([pose[0], 0.2, 0.8 + 0.2 * pose[2], 0.3, 0, 0])
        if case.seed % 2:  # the default, which is far more than this arm can do under a load
            del safety["braking"]
        if case.safe_state == "damp":  # it coasts for its inertia over kd, which only its user knows
            safety["zones"] = [{**TABLE, "lookahead": 0.25}]
    elif case.scene == "loaded":
        settings["simulation"]["payloads"] = {}
    elif case.scene == "grip":  # the last joint stands for a gripper, and so may be blocked
        safety["tracking"] = {"error": {"shoulder*": 0.4, "elbow": 0.4, "wrist_pitch": 0.4, "wrist_yaw": 0.4}}
        pose[5] = 0.0
    elif case.scene == "blocked":
        pose[case.joint] *= 0.2
    elif case.scene == "hot":
        settings["robot"]["motors"]["thermal_time_constant"] = 60
        safety["safe_state"].update({"when_hot": "lower"} if VERSION > 1 else {})
        settings["robot"]["limits"] = {}
        pose = np.array([pose[0], 1.3, 0.1, 0.1, 0, 0])
    rig = Rig(settings, case.hardware, pose, case.noise)
    if case.scene == "hot":  # from earlier work
        rig.hardware.winding[:] = rig.supervisor.heat.winding[:] = 68
    return rig, pose


def sweep(rig, start, direction, speed, distance):
    """A path that gains `speed` in 0.4 s, and keeps it for `distance`."""
    began = rig.time

    def path(time):
        elapsed = max(time - began, 0.0)
        along = speed * (elapsed**2 / 0.8 if elapsed < 0.4 else elapsed - 0.2)
        return start + direction * min(along, distance)

    rig.path = path
    return distance / speed + 0.2


def settle(rig, seconds=4.0):
    rig.witness.mark_start()
    return rig.until(lambda: rig.witness.at_rest, seconds)


def act_out(case, rig, pose):
    """Bring the arm into the scene, up to the moment of the stop."""
    random = np.random.default_rng([case.seed, 1])
    one_joint = np.eye(6)[case.joint]
    inside = np.clip(pose, case.margin - RANGE, RANGE - case.margin)
    side = random.choice([-1.0, 1.0])
    if case.scene != "hot":
        rig.path = lambda time: inside
    rig.wait(0.6)
    settle(rig)
    if case.scene == "loaded":  # someone hands it the payload
        rig.hand_over(case.payload)
        settle(rig)
    elif case.scene == "moving":
        direction = -np.sign(inside) * random.uniform(0, 1, 6)
        sweep(rig, inside, direction / np.abs(direction).max(), case.speed, 1.2)
        rig.wait(random.uniform(0.05, 0.6))
    elif case.scene == "range":
        direction = one_joint * np.sign(inside)
        distance = (RANGE - np.abs(inside))[case.joint] + 0.5
        rig.wait(sweep(rig, inside, direction, max(case.speed, 0.7), distance) * random.uniform(0.7, 1.2))
    elif case.scene == "zone":
        direction = np.array([0, 0.6, 1, 0.3, 0, 0])
        speed = case.speed
        sweep(rig, inside, direction, max(speed, 0.5), 2.0)
        if random.random() < 0.5 and case.safe_state == "hold":  # a standing start, close to the zone
            approach = random.uniform(0.06, 0.3)
            sweep(rig, inside, direction, 0.5, 2.0)
            rig.until(lambda: rig.physics.frame("tool").position[2] < approach or not rig.armed, 6)
            here = rig.path(rig.time)
            rig.path = lambda time: here
            settle(rig)
            began = rig.time
            rig.path = lambda time: here + direction * speed * (time - began)
        elif speed < 0.5:  # the last stretch at its own pace
            rig.until(lambda: rig.physics.frame("tool").position[2] < 0.09 or not rig.armed, 6)
            here = rig.path(rig.time)
            began = rig.time
            rig.path = lambda time: here + direction * speed * (time - began)
        rig.until(lambda: not rig.armed, 6)
    elif case.scene in ("blocked", "grip"):
        joint = 5 if case.scene == "grip" else case.joint
        stiffness = KP_OF_ARM[joint] * max(case.stiffness, 1) * random.uniform(5, 20)
        rig.hardware.obstacle = joint, rig.physics.position[joint] + 0.1 * side, stiffness, side
        rig.until(lambda: not rig.armed, sweep(rig, inside, np.eye(6)[joint] * side, 1.0, 0.7) + 0.5)


def stop(case, rig):
    """A resting arm's travel counts from the fault. A moving one's counts from when a guard has seen it."""
    rig.witness.mark_start()
    if rig.armed:
        CAUSES[case.cause](rig)
    if case.scene not in RESTING_SCENES:
        rig.witness.mark_start()
    deadline = rig.time + 1
    while rig.follows_the_policy and rig.time < deadline:
        if case.scene not in RESTING_SCENES:
            rig.witness.mark_start()
        rig.tick()
    rig.until(lambda: rig.witness.at_rest, 5)
    rig.phase = Phase.IDLE
    rig.wait(0.2)


def aftermath(case, rig):
    """What the arm must not do between runs."""
    hardware = rig.hardware
    witness = rig.witness
    if case.aftermath == "deadman":
        rig.dead.add("supervisor")
        rig.wait(0.8)
        return witness.overtravel()
    if case.aftermath == "pushed" and hardware.interface in (None, "effort") and case.safe_state == "hold":
        # A servo's effort is its own drive's to bound, and nothing resists a push on an arm that damps.
        rig.dead.add("battery")
        rig.wait(0.4)
        start = rig.physics.position[0]
        began = rig.time
        side = -np.sign(start)
        hardware.obstacle = 0, lambda time: start + side * min(time - began, 0.8), 4000, -side
        rig.wait(1.2)
        hardware.obstacle = None
        settle(rig)
    if case.aftermath == "moved":
        start = rig.physics.position.copy()
        distance = np.zeros(6)
        distance[case.joint] = -1.5 * np.sign(start[case.joint])
        for share in (*np.linspace(0, 1, 50), *[1.0] * 20):
            hardware.move_by_another_controller(start + share * distance, distance * (share < 1))
            rig.tick()
        witness.mark_start()
        hardware.active = True
        rig.wait(1.0)
        return witness.overtravel()
    if case.aftermath == "armed again" and not rig.dead:
        here = rig.physics.position.copy()
        rig.wait(0.6)
        rig.guard.reset(rig.time)
        witness.mark_start()
        rig.dead.add("requests")  # so that whatever moves the arm is the arming
        rig.start(case.mode)
        rig.wait(0.8)
        outside = np.abs(here) > RANGE - case.margin
        return [] if outside.any() else witness.overtravel()
    return []


def allowed_push(case, pressed, stiffness):
    """A quarter of the limit passes for a load. And a hold where the joint stood keeps a soft obstacle bent."""
    spring = case.stiffness * KP_OF_ARM[case.joint]
    limit = EFFORT_LIMITS[case.joint]
    return max(0.25 * limit, pressed * spring / (spring + stiffness) + 0.1 * limit)


def violations(case):
    """By the rule that each breaks."""
    rig, pose = rig_for(case)
    hardware = rig.hardware
    witness = rig.witness
    if not rig.start(case.mode):
        return {"arming": rig.supervisor.obstacles()}
    act_out(case, rig, pose)
    pressed = hardware.contact
    tripped = rig.stops
    if case.scene == "blocked":  # once relieved, the obstacle springs back, and takes the arm with it
        witness.slack = 2 * REACH * pressed / hardware.obstacle[2]
    stop(case, rig)
    found = {
        "travel": witness.overtravel(),
        "range": witness.out_of_range(),
        "zone": witness.trespasses(rig.physics),
    }
    if case.scene == "rest":
        found["false trip"] = tripped
    if case.scene == "blocked" and hardware.contact > allowed_push(case, pressed, hardware.obstacle[2]):
        found["pushing"] = [f"it pushes with {hardware.contact:.1f} N·m, of {pressed:.1f} before"]
    if case.scene == "grip" and case.safe_state == "hold" and hardware.contact < 0.9 * pressed:
        found["grip"] = [f"it grips with {hardware.contact:.2f} N·m, of {pressed:.2f} before"]
    if case.scene == "hot":
        rig.wait(30)
    else:
        hardware.obstacle = hardware.obstacle if case.aftermath in ("nothing", "deadman") else None
        if case.aftermath not in ("nothing", "deadman"):
            witness.slack = 0.0
            settle(rig)
        found[f"motion outside a run: {case.aftermath}"] = aftermath(case, rig)
    found["strain"] = witness.overstrained()
    return {rule: texts for rule, texts in found.items() if texts}


def play(seed):
    return violations(drawn(seed))


if __name__ == "__main__":
    seeds = range(int(sys.argv[1]), int(sys.argv[1]) + int(sys.argv[2]))
    with Pool() as pool:
        broken = {seed: found for seed, found in zip(seeds, pool.imap(play, seeds), strict=True) if found}
    print(json.dumps(broken, indent=1, ensure_ascii=False))
    sys.exit(bool(broken))
