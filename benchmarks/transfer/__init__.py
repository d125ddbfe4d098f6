"""Figures for stress tests and training. Run `python -m benchmarks.transfer` from the repository's root."""
