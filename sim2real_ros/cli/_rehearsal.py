"""`sim2real node` for drills and benchmarks: one process of a rehearsal, or of the baseline."""

from __future__ import annotations

import argparse

from sim2real_ros.bench.variants import Soaked, Timed
from sim2real_ros.cli._bringup import add_bringup_arguments, bringup_from
from sim2real_ros.drill.rehearsal import Rehearsal
from sim2real_ros.nodes import bare
from sim2real_ros.nodes.lifetime import run_role
from sim2real_ros.nodes.processes import ROLES

if __name__ == "__main__":
    variants = {kind.__name__: kind for kind in (Rehearsal, Timed, Soaked)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("variant", choices=variants)
    parser.add_argument("role", choices=(*ROLES, *bare.ROLES))
    add_bringup_arguments(parser)
    parser.add_argument("--ros-args", nargs=argparse.REMAINDER, default=[])
    args = parser.parse_args()
    bringup = variants[args.variant](**vars(bringup_from(args)))
    if args.role in bare.ROLES:
        from sim2real_ros.bench.step import bare_inference

        bare.run_bare(args.role, bare_inference(bringup.load()))
    raise SystemExit(run_role(args.role, bringup, ["--ros-args", *args.ros_args]))
