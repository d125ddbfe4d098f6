"""The stack for a real robot: `ros2 launch sim2real_ros robot.launch.py deployment:=my_robot.yaml`."""

from launch import LaunchDescription
from sim2real_ros.nodes.bringup.launching import describe


def generate_launch_description() -> LaunchDescription:
    """Return the arguments and the processes of a stack for a real robot."""
    return describe("hardware")
