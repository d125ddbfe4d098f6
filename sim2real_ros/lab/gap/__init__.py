"""Measure a gap and name its causes. `gap` is the way in."""
