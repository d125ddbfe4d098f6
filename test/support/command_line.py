"""Run `sim2real` as a user would: in a process of its own."""

import os
import subprocess
import sys

SIM2REAL = [sys.executable, "-m", "sim2real_ros"]


def on_domain(domain):
    return {**os.environ, "ROS_DOMAIN_ID": str(domain)}


def sim2real(*words, domain=None):
    """Its exit code, and all that it printed."""
    done = subprocess.run(
        [*SIM2REAL, *map(str, words)],
        env=None if domain is None else on_domain(domain),
        stdin=subprocess.DEVNULL,
        capture_output=True,
        text=True,
    )
    assert "Traceback" not in done.stderr, done.stderr
    sys.stderr.write(done.stderr)  # pytest shows it if the test fails
    return (
        done.returncode,
        done.stdout if done.returncode == 0 or "--json" in words else done.stdout + done.stderr,
    )


def go1_arguments(data):
    policy = data / "policies/playground/go1_policy.onnx"
    robot = data / "robots/go1_playground/scene_mjx_feetonly_flat_terrain.xml"
    return [
        os.path.normpath(f"{__file__}/../../../config/go1.yaml"),
        "--policy",
        str(policy),
        "--robot",
        str(robot),
    ]
