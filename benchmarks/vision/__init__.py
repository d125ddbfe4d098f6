"""The table of ways to close the visual gap, on real photographs."""
