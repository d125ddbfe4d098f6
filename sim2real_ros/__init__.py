"""Take a learned policy from simulation to a real robot without breaking the robot."""

import sys

from sim2real_ros.moved import OldPaths

__version__ = "0.1.0"

sys.meta_path.insert(0, OldPaths())
