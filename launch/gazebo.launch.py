"""The stack with a Gazebo robot: `ros2 launch sim2real_ros gazebo.launch.py deployment:=example:arm gui:=false`."""

from launch import LaunchDescription
from sim2real_ros.nodes.bringup.launching import describe


def generate_launch_description() -> LaunchDescription:
    """Return the arguments and the processes of a stack for a robot in Gazebo."""
    return describe("gazebo")
