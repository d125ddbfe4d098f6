"""Take a learned policy from simulation to a real robot without breaking the robot.

A control cycle goes from sensor to motor like this, and `nodes/` hosts each line in a process:

    driver       drivers/     publishes the hardware's readings, unless the hardware does
    policy       robot/       merges them into one state
                 policy/      builds the observation, runs the network, and requests a command
    supervisor   safety/      checks the state and the request, and decides the command
    driver       drivers/     writes it to the motors

Where the hardware takes a velocity or an effort, the driver also runs the PD law on each reading.

These run on the robot as well:

    control/     when the policy and the supervisor step
    gates/       who may start a run, in which mode, and on what evidence
    record/      the log of each run
    teleop/      an operator's command in place of the policy's
    doctor/      checks of the live ROS graph
    deployment/  the deployment file; `inputs/` reads it, and every other file of the user's
    wire/        ROS messages as bytes

These are for the desk, and no control cycle on the robot uses them:

    sim/         simulated robots
    logs/        other tools' log formats
    lab/         importing, checking, drills, diagnosis and training

`cli/` has one file for each command.
"""

import sys

from sim2real_ros.moved import OldPaths

__version__ = "0.1.0"

sys.meta_path.insert(0, OldPaths())
