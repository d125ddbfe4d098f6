"""How far simulated images are from real ones, in what they differ, and whether a policy cares."""
