"""`sim2real stress`: how far each parameter can move before the policy fails.

Start at `boundaries.py`, which sweeps the axes of `axes.py`. `report.py` presents the result, and
`widening.py` widens ranges up to the first failure.
"""
