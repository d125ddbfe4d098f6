"""Small studies of the bundled arm, and the commands in this process."""

import json

from sim2real_ros.cli import main
from sim2real_ros.deployment.loading import load_deployment
from sim2real_ros.examples import ARM
from sim2real_ros.lab.randomize.priors import derive_ranges
from sim2real_ros.lab.trials.cases import CaseRunner, Study


def arm_rig(seconds=1.0, deployment=ARM, goal=None):
    ranges = derive_ranges(load_deployment(ARM), latency=0.005, payload=1.0)
    return CaseRunner(Study(load_deployment(deployment), ranges, seconds, goal))


def command(capsys, *words):
    """Its exit code, and its JSON or else all that it printed."""
    capsys.readouterr()
    code = main([str(word) for word in words])
    out, err = capsys.readouterr()
    return code, json.loads(out) if "--json" in words and out else out + err
