"""`sim2real node` for drills and benchmarks: one process of a rehearsal, or of the baseline."""

from __future__ import annotations

import argparse
import sys

from sim2real_ros.cli.flags.bringup import add_bringup_arguments, bringup_from
from sim2real_ros.lab.bench.variants import Soaked, Timed
from sim2real_ros.lab.bench.wire.baselines import BASELINES, run_baseline
from sim2real_ros.lab.bench.wire.variant import Wired
from sim2real_ros.lab.drill.rehearsal import Rehearsal
from sim2real_ros.nodes.bringup.lifetime import run_role
from sim2real_ros.nodes.bringup.processes import ROLES
from sim2real_ros.nodes.process import ros_arguments
from sim2real_ros.nodes.simulation import bare


def main() -> int:
    """Run the process that the command line names, and return its exit code."""
    variants = {kind.__name__: kind for kind in (Rehearsal, Timed, Soaked, Wired)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("variant", choices=variants)
    parser.add_argument("role", choices=(*ROLES, *bare.ROLES, *BASELINES))
    add_bringup_arguments(parser)
    own_words, ros_args = ros_arguments.split(sys.argv[1:])
    args = parser.parse_args(own_words)
    args.ros_args = ros_args
    bringup = variants[args.variant](**vars(bringup_from(args)))
    if args.role in bare.ROLES:
        from sim2real_ros.lab.bench.step import bare_inference

        bare.run_bare(args.role, bare_inference(bringup.load()))
    if args.role in BASELINES:
        run_baseline(args.role, Wired(**vars(bringup_from(args))).load())
        return 0
    return run_role(args.role, bringup)


if __name__ == "__main__":
    raise SystemExit(main())
