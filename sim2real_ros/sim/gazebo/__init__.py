"""Gazebo behind the `Physics` interface. It runs in a process of its own, on its own Python."""
