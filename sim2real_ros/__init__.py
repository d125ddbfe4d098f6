"""Take a learned policy from simulation to a real robot without breaking the robot."""

__version__ = "0.1.0"
