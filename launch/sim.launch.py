"""The stack with a MuJoCo robot: `ros2 launch sim2real_ros sim.launch.py deployment:=example:arm`."""

from launch import LaunchDescription
from sim2real_ros.nodes.bringup.launching import describe


def generate_launch_description() -> LaunchDescription:
    """Return the arguments and the processes of a stack for a robot in MuJoCo."""
    return describe("mujoco")
