"""`sim2real node` for drills and benchmarks: one process of a rehearsal."""

from __future__ import annotations

import argparse

from sim2real_ros.cli import node
from sim2real_ros.cli._bringup import bringup_from
from sim2real_ros.drill.rehearsal import Rehearsal
from sim2real_ros.nodes.lifetime import run_role

if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    node.add_arguments(parser)
    args = parser.parse_args()
    raise SystemExit(
        run_role(args.role, Rehearsal(**vars(bringup_from(args))), ["--ros-args", *args.ros_args])
    )
