"""Cameras: what the contract says of each, and the way from a frame to a network's input."""
