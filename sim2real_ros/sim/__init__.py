"""Simulated robots, and the in-process lockstep loop."""
