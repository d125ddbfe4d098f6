"""Fits to logs of real robots."""

import csv
import dataclasses
from pathlib import Path

from sim2real_ros.lab.identify.fit import identify
from sim2real_ros.logs import load_map, read_recording
from sim2real_ros.robot.loading import load_robot

MAPS = Path(__file__).parent


def go2_log(data, leg=""):
    """Return the real Go2's log, with only the columns whose names start with `leg`."""
    log = read_recording(next((data / "logs/go2_genesis").glob("*.csv")), load_map(MAPS / "go2.yaml"))
    return dataclasses.replace(log, columns={n: s for n, s in log.columns.items() if n.startswith(leg)})


def go2_robot(data):
    """Return the Go2's stock model."""
    return load_robot(data / "robots/go2_mujoco/go2.xml")


def so101_logs(data):
    """Return the real SO-101's motions, in alphabetical order."""
    folders = sorted(path for path in (data / "logs/so101_sage").iterdir() if path.is_dir())
    return [read_recording(folder, load_map(MAPS / "so101.yaml")) for folder in folders]


def so101_robot(data):
    """Return the SO-101's stock model."""
    return load_robot(data / "robots/so101/so101_new_calib.xml")


def tx40_log(data):
    """Return the real TX40's log of positions and torques."""
    return read_recording(data / "logs/staubli_tx40", load_map(MAPS / "tx40.yaml"))


def tx40_robot(data):
    """Return the TX40's published model."""
    return load_robot(data / "logs/staubli_tx40/tx40_mdh_modified.urdf")


def go2(data):
    """Fit the first half of the Go2's log, and score the twin on the second."""
    log = go2_log(data)
    score = identify([log], go2_robot(data), holdout=0.5).validation
    return {
        "measured": f"{1e3 * score.twin_rmse:.1f} mrad, from {1e3 * score.stock_rmse:.1f} with the stock model",
        "met": score.twin_rmse <= 0.02,
    }


def so101(data):
    """Fit every other motion of the SO-101, in alphabetical order, and score the twin on the rest."""
    logs = so101_logs(data)
    robot = so101_robot(data)
    result = identify(logs[::2], robot, validation_logs=logs[1::2])
    score = result.validation
    fall = 1 - score.twin_rmse / score.stock_rmse
    return {
        "measured": f"{fall:.0%} below: {1e3 * score.twin_rmse:.1f} mrad against {1e3 * score.stock_rmse:.1f}",
        "met": fall >= 0.5,
        "joints": score.as_json()["joints"],
        "fitted": {
            owner: {name: found.value for name, found in each.items() if found.changed}
            for owner, each in result.joints.items()
        },
    }


def tx40(data):
    """Compare the friction fitted at the TX40's first joint with the published values.

    The published model has Coulomb and viscous friction only, so the fit is held to the same.
    """
    log = tx40_log(data)
    robot = tx40_robot(data)
    with (data / "logs/staubli_tx40/TX40_ep_5.csv").open() as stream:
        published = {row[0]: float(row[1]) for row in csv.reader(stream)}
    same = ("coulomb_friction", "viscous_damping", "armature", "mass", "center_of_mass", "inertia")
    texts = []
    errors = []
    for label, result in (
        ("", identify([log], robot, only=same)),
        ("with every mechanism allowed, ", identify([log], robot)),
    ):
        dry = result.joints["joint_1"]["coulomb_friction"].value
        viscous = result.joints["joint_1"]["viscous_damping"].value
        off = dry / published["fs1"] - 1, viscous / published["fv1"] - 1
        texts.append(
            f"{label}Coulomb {dry:.2f} N·m ({off[0]:+.1%}), viscous {viscous:.2f} N·m·s/rad ({off[1]:+.1%})"
        )
        errors += off
    return {"measured": "; ".join(texts), "met": max(map(abs, errors)) <= 0.15}
