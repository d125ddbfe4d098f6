"""What a robot is: joints, limits, frames, motors, its state and its commands."""
