"""Simulated cameras: where each looks from, what it sees, its flaws and faults, and when its frames arrive."""
