"""`sim2real`, but a hardware stack may run in lockstep, since a test's simulated robot conducts it."""

import dataclasses
import runpy

from sim2real_ros.nodes.bringup.processes import Bringup

if __name__ == "__main__":
    load = Bringup.load
    Bringup.load = lambda bringup: load(dataclasses.replace(bringup, lockstep=False))
    runpy.run_module("sim2real_ros", run_name="__main__")
