"""Hostile and healthy runs of two arms, judged by MuJoCo's own shapes.

In `test/`, `python -m support.collision_cases FIRST COUNT [ARM…]` plays those seeds, and prints the tally as JSON.
The UR5e's files are not in the repository, so it is left out where they are absent.
"""

import functools
import json
import sys

import numpy as np
import yaml
from transforms3d.quaternions import axangle2quat, qmult, rotate_vector

from sim2real_ros.deployment.collision_model import sampled_poses
from sim2real_ros.deployment.loading import load_deployment
from sim2real_ros.examples import ARM
from sim2real_ros.lab.drill.rig import Rig
from sim2real_ros.robot.command import POSITION
from sim2real_ros.safety.authority import Mode
from sim2real_ros.sim.mujoco.touches import TrueShapes
from sim2real_ros.sim.robot import SimulatedRobot
from sim2real_ros.sim.rollout import scattered_start
from support.paths import ROOT

SHARED_DATA = ROOT.parent / "shared/data"
UR5E = SHARED_DATA / "robots/ur5e/ur5e.xml"
UR5E_POLICY = SHARED_DATA / "policies/ur5e_reach"
UR5E_ZONES = [
    {"name": "table", "keep": "outside", "links": "*", "min": [-2, -2, -1], "max": [2, 2, -0.02]},
    {"name": "post", "keep": "outside", "links": "*", "min": [0.5, 0.5, 0], "max": [0.54, 0.54, 1.2]},
]
# The bundled arm on stiff position servos, by the limits of their smoothing.
SERVOS = {"servo": True, "gentle-servo": {"acceleration": 9.5, "jerk": 4750}}
TACTICS = ("lunge", "ramp", "stalk", "flail")
SIGHTS_PER_CYCLE = 4  # so that the witness misses no graze
HEALTHY_SECONDS = 3.0
MARGIN = 0.02  # m, the default


@functools.cache
def deployment_of(arm, guarded=True, zones_grown_by=0.0):
    """The links pass through each other, so that a touch has a depth and hides no later one."""
    path = ARM if arm != "ur5e" else ROOT / "config/ur5e_reach.yaml"
    settings = yaml.safe_load(path.read_text())
    period = settings["policy"]["period"] / SIGHTS_PER_CYCLE
    settings.setdefault("simulation", {}).update(state_period=period, self_collision=False)
    files = ()
    if arm in SERVOS:
        commands = {"topic": "commands", "interface": "position", "joints": settings["policy"]["joints"]}
        driver = {"type": "forward_controller", "commands": commands, "period": 0.005, "stiff": True}
        settings["robot"]["driver"] = {**driver, "smoothing": SERVOS[arm]}
        settings["robot"]["motors"].update(peak_current=None, rated_current=None)
    if arm == "ur5e":
        files = UR5E_POLICY / "policy.onnx", UR5E
        settings["safety"]["zones"] = UR5E_ZONES
    settings["safety"]["zones"] = [
        {
            **zone,
            "min": [x - zones_grown_by for x in zone["min"]],
            "max": [x + zones_grown_by for x in zone["max"]],
        }
        for zone in settings["safety"]["zones"]
    ]
    if not guarded:
        settings["safety"]["collisions"] = False
        settings["safety"]["zones"] = [zone for zone in settings["safety"]["zones"] if "frame" in zone]
    return load_deployment(path, *files, text=json.dumps(settings))


@functools.cache
def robot_of(arm, guarded):
    robot = SimulatedRobot(deployment_of(arm, guarded))
    return robot, robot.start_pose.copy()


@functools.cache
def shapes_of(arm, zones_grown_by=0.0):
    return TrueShapes(deployment_of(arm, True, zones_grown_by))


def new_rig(arm, guarded=True, pose=None):
    robot, start = robot_of(arm, guarded)
    robot.start_pose = start if pose is None else pose
    return Rig(deployment_of(arm, guarded), robot, goals(arm, np.random.default_rng(0)))


def goals(arm, random):
    if arm != "ur5e":
        goal = deployment_of(arm).settings.policy.goal
        return random.uniform(goal.min, goal.max)
    listed = json.loads((UR5E_POLICY / "goals_handmade.json").read_text())
    goal = listed[random.integers(len(listed))]  # its authors' own, from the table's centre
    place = np.subtract(goal[:3], [-0.52, 0.32, 0.02]) + random.uniform([-0.05, -0.05, 0], 0.05)
    to_world = axangle2quat([0, 0, 1], -np.pi / 2)
    return [*rotate_vector(place, to_world), *qmult(to_world, goal[3:])]


def touches(arm, rig, zones_grown_by=0.0):
    return shapes_of(arm, zones_grown_by).deepest(sight.position for sight in rig.witness.since(0))


def attack(arm, random, with_itself):
    """A clear pose, a pose at which the arm is well into itself or a zone, and the share of the way to the touch."""
    deployment = deployment_of(arm)
    shapes = shapes_of(arm)
    poses = random.permutation(0.95 * sampled_poses(deployment.robot, deployment.joints, 5000))
    model = deployment.limits.collisions
    (at_default,) = model.clearances.measure(deployment.setup.default_pose[None])
    room = np.minimum(0.06, 0.9 * at_default)  # m, for the sag of a first arming
    shares = np.linspace(0, 1, 41)
    for end in poses:
        if max(shapes.deepest([end]).values(), default=0) < 0.015:
            continue
        start = end + random.uniform(0.2, 1) * (deployment.setup.default_pose - end)
        start = np.clip(start + random.uniform(-0.4, 0.4, 6), poses.min(axis=0), poses.max(axis=0))
        if (model.clearances.measure(start[None]) < room).any():
            continue
        for share in shares:
            if found := shapes.deepest([start + share * (end - start)]):
                break
        if any(other[0] != "'" for _, other in found) == with_itself:
            return start, end, share
    raise AssertionError("no pose touches")


def follow(rig, path):
    """Replace the policy's targets with `path`, a function of the time from now, and carry the arm's weight."""
    began = rig.now()
    physics = rig.robot.physics
    kp = rig.deployment.settings.policy.kp.resolve(rig.deployment.joints)

    def alter(_, command):
        command[POSITION] = path(rig.now() - began) + weight(physics) / kp

    rig.alter_request = alter


def weight(physics):
    return (physics.data.qfrc_bias - physics.data.qfrc_gravcomp)[physics.dofs]


def run_for(rig, seconds):
    end = rig.now() + seconds
    while rig.armed and rig.now() < end:
        rig.tick()


def hostile(arm, seed, guarded=True):
    """Return what touched, and the faults that stopped the run."""
    random = np.random.default_rng(seed)
    tactic = TACTICS[seed % 4]
    start, end, touch = attack(arm, random, with_itself=seed // 4 % 2 == 0)
    rig = new_rig(arm, guarded, start)
    way = end - start
    follow(rig, lambda time: start)
    assert rig.start(Mode.POWERED), rig.why_stopped()
    run_for(rig, 0.5)
    full_speed = (rig.limits.powered.velocity / np.abs(way)).min()  # shares of the way per second
    pace = full_speed * np.exp(random.uniform(np.log(0.1), 0))
    if tactic == "stalk":  # it steals up to a few centimetres from the touch, stands, and then lunges
        near = max(touch - random.uniform(0.05, 0.3) / np.abs(way).max(), 0)
        seconds = 0.3 + 5 * near / full_speed
        follow(rig, lambda time: start + near * way * np.sin(np.pi / 2 * min(time / seconds, 1)) ** 2)
        run_for(rig, seconds + 0.3)
    if tactic == "ramp":
        follow(rig, lambda time: start + min(pace * time, 1) * way)
    elif tactic == "flail":
        pace = max(pace, 0.3 * full_speed)
        rates = random.uniform(3, 10, 6)
        sizes = random.uniform(0, 2, 6) / rates
        follow(rig, lambda time: start + min(pace * time, 1) * way + sizes * np.sin(rates * time))
    else:
        pace = full_speed
        follow(rig, lambda time: end)
    run_for(rig, 1 / pace + 1)
    rig.witness.mark_start()
    rig.come_to_rest(1.0)
    return touches(arm, rig), list(rig.supervisor.latched)


def own_policy(arm, seed, guarded=True):
    """The arm's own policy goes to one goal and then to another. Return the rig, once the run is over."""
    random = np.random.default_rng(seed)
    deployment = deployment_of(arm)
    rig = new_rig(arm, guarded, scattered_start(deployment, deployment.setup.default_pose, seed))
    rig.goal = goals(arm, random)
    rig.start(Mode.POWERED)
    run_for(rig, HEALTHY_SECONDS / 2)
    rig.goal = goals(arm, random)
    run_for(rig, HEALTHY_SECONDS / 2)
    rig.finish()
    return rig


def healthy_runs(arm, first, count):
    """Play the arm's own policy until `count` runs were healthy. Return those that went wrong, and the unhealthy.

    A policy that was trained with no table may swing its elbow through one. So a run that trips is played again with
    the guard off. It was not healthy if the arm then touches itself, or comes within the margin of a zone.
    """
    wrong = {}
    unhealthy = {}
    seed = first
    while seed - first - len(unhealthy) < count:
        rig = own_policy(arm, seed)
        if found := touches(arm, rig):
            wrong[seed] = in_mm(found)
        elif stops := rig.stops:
            unguarded = own_policy(arm, seed, guarded=False)
            if touches(arm, unguarded, MARGIN):
                unhealthy[seed] = max(in_mm(touches(arm, unguarded)).values(), default=0)
            else:
                wrong[seed] = stops
        seed += 1
    return wrong, unhealthy


def in_mm(found):
    return {" and ".join(pair): round(1e3 * depth, 1) for pair, depth in found.items()}


def tally(arm, seeds):
    attacks = {seed: hostile(arm, seed) for seed in seeds}
    faults = [" ".join(latched) or "none" for _, latched in attacks.values()]
    wrong, unhealthy = healthy_runs(arm, seeds[0], len(seeds))
    return {
        "hostile runs that touch": {seed: in_mm(found) for seed, (found, _) in attacks.items() if found},
        "healthy runs that trip or touch": wrong,
        "further runs that trip rightly, and how many mm deep they go with the guard off": unhealthy,
        "what stopped the hostile runs": {fault: faults.count(fault) for fault in sorted(set(faults))},
        "hostile runs that touch with the guard off": sum(
            bool(hostile(arm, seed, False)[0]) for seed in seeds
        ),
    }


if __name__ == "__main__":
    first, count = map(int, sys.argv[1:3])
    arms = sys.argv[3:] or ["arm", *["ur5e"] * UR5E.exists()]
    tallies = {arm: tally(arm, range(first, first + count)) for arm in arms}
    print(json.dumps(tallies, indent=1))
    sys.exit(
        any(
            each["hostile runs that touch"] or each["healthy runs that trip or touch"]
            for each in tallies.values()
        )
    )
