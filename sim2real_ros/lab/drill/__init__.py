"""Drills: faults played against a user's own deployment in simulation, each with its expected response."""
