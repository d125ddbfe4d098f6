"""`identify` beside `mujoco.sysid`: the same log, half held out, the same three parameters at each joint."""

import contextlib
import io
import tempfile
import time
from pathlib import Path

import mujoco
import numpy as np
from mujoco import rollout

from benchmarks.twin.arm import JOINTS, Arm, multisine, plant, record
from benchmarks.twin.real import go2_log
from sim2real_ros.lab.identify.bench import Drive
from sim2real_ros.lab.identify.fit import identify
from sim2real_ros.lab.identify.validation import RUN_UP
from sim2real_ros.robot.loading import load_robot
from sim2real_ros.robot.quantities import PerJoint
from sim2real_ros.sim.mujoco.model import load_spec

# Our name, MuJoCo's, and the upper bound that its optimizer needs.
PARAMETERS = (
    ("armature", "armature", 0.2),
    ("viscous_damping", "damping", 3.0),
    ("coulomb_friction", "frictionloss", 3.0),
)


def beside_sysid(data):
    """Compare held-out error and CPU time with `mujoco.sysid`, on a synthetic arm and on a real leg."""
    results = {"planted arm": planted_arm(), "a real Go2 leg": go2_leg(data)}
    return {
        "measured": "; ".join(
            f"{name}: {1e3 * r['error']:.2f} mrad in {r['seconds']:.2f} s against "
            f"{1e3 * r['sysid_error']:.2f} mrad in {r['sysid_seconds']:.2f} s"
            for name, r in results.items()
        ),
        "met": all(
            r["error"] <= r["sysid_error"] and r["seconds"] <= r["sysid_seconds"] / 2
            for r in results.values()
        ),
        "runs": results,
    }


def planted_arm(seconds=20):
    """Compare the two on a synthetic arm with all three faults injected at both joints."""
    random = np.random.default_rng(7)
    arm = Arm.drawn(random)
    truth = arm
    commands = multisine(random, seconds, 0.02)
    for joint in range(2):
        for name, _, _ in PARAMETERS:
            truth, _ = plant(truth, name, joint, commands, random)
    with tempfile.TemporaryDirectory() as folder:
        (Path(folder) / "arm.xml").write_text(arm.mjcf())
        gains = arm.values["kp"][0], arm.values["kd"][0]
        return _compare(record(truth, commands, random), Path(folder) / "arm.xml", JOINTS, *gains)


def go2_leg(data):
    """Compare the two on the real Go2's front left leg."""
    leg = go2_log(data, "FL_")
    return _compare(leg, data / "robots/go2_mujoco/go2.xml", leg.joints, 20.0, 0.5)


def _compare(log, model, joints, kp, kd):
    """Return both tools' held-out errors and CPU seconds.

    Our time includes the intervals and the validation. Theirs is the optimizer's alone.
    """
    drive = Drive(PerJoint(kp), PerJoint(kd))
    robot = load_robot(model)
    only = [row[0] for row in PARAMETERS]
    identify([log.between(log.start, log.start + 4)], robot, drive, only=only)  # loads the compiled kernels
    began = time.process_time()
    ours = identify([log], robot, drive, holdout=0.5, only=only).validation.twin_rmse
    seconds = time.process_time() - began
    theirs, their_seconds = _sysid(log, _spec(model, joints, kp, kd), joints)
    return {"error": ours, "seconds": seconds, "sysid_error": theirs, "sysid_seconds": their_seconds}


def _spec(path, joints, kp, kd):
    spec = load_spec(path)
    for element in (
        *spec.keys,
        *spec.sensors,
        *spec.actuators,
        *(j for j in spec.joints if j.name not in joints),
    ):
        spec.delete(element)
    spec.option.disableflags |= int(mujoco.mjtDisableBit.mjDSBL_CONTACT)
    for name in joints:
        spec.add_actuator(name=name, target=name, trntype=mujoco.mjtTrn.mjTRN_JOINT).set_to_position(kp, kd)
        spec.add_sensor(
            name=name, type=mujoco.mjtSensor.mjSENS_JOINTPOS, objtype=mujoco.mjtObj.mjOBJ_JOINT, objname=name
        )
    return spec


def _sysid(log, spec, joints):
    """Fit the log's first half with `mujoco.sysid`. Return its RMSE on the second half, and its CPU seconds."""
    from mujoco import sysid

    model = spec.compile()
    middle = (log.start + log.end) / 2

    def part(start, end):
        steps = np.arange(0, end - start, model.opt.timestep)
        stamps = log.between(start, start + steps[-1]).series(joints[0], "position").time
        commands = np.transpose([log.series(j, "command").held(start + steps + 1e-9) for j in joints])
        positions = np.transpose([log.series(j, "position").at(stamps) for j in joints])
        speed = (positions[2] - positions[0]) / (stamps[2] - stamps[0])
        return (
            sysid.create_initial_state(model, positions[0], speed, np.zeros(0)),
            steps,
            commands,
            stamps - start,
            positions,
        )

    def setter(joint, field):
        def modify(spec, parameter):
            old = getattr(spec.joint(joint), field)
            new = [parameter.value[0], *old[1:]] if np.ndim(old) else parameter.value[0]
            setattr(spec.joint(joint), field, new)

        return modify

    parameters = sysid.ParameterDict()
    for joint in joints:
        for _, field, most in PARAMETERS:
            least_start = 0.01 * most if field == "frictionloss" else 0.0
            start = max(float(getattr(model.joint(joint), field)[0]), least_start)
            parameters.add(
                sysid.Parameter(f"{joint}.{field}", start, 0.0, most, modifier=setter(joint, field))
            )
    state, steps, commands, stamps, positions = part(log.start, middle)
    measured = sysid.TimeSeries.from_names(stamps, positions, model)
    sequences = sysid.ModelSequences("robot", spec, "log", state, sysid.TimeSeries(steps, commands), measured)
    began = time.process_time()
    with contextlib.redirect_stdout(io.StringIO()):
        found, _ = sysid.optimize(
            parameters, sysid.build_residual_fn(models_sequences=[sequences]), verbose=False
        )
    seconds = time.process_time() - began
    for parameter in found.values():
        parameter.apply_modifier(spec)
    model = spec.compile()
    state, steps, commands, stamps, positions = part(middle - RUN_UP, log.end)
    simulated = rollout.rollout(model, mujoco.MjData(model), state, commands)[1][0]
    # Its fit stamps a sensor at the end of the step that reads it. It is scored on the better of both ends.
    errors = [
        [np.interp(stamps, steps + shift, column) for column in simulated.T] - positions.T
        for shift in (0.0, model.opt.timestep)
    ]
    return min(float(np.sqrt(np.mean(error[:, stamps >= RUN_UP] ** 2))) for error in errors), seconds
