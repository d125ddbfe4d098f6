"""`sim2real randomize`: ranges for the robot's parameters, and draws from them.

Start at `priors.py`, which derives the ranges that `randomization.py` stores. `sampler.py` draws from them,
and `exports.py` writes them for other trainers.
"""
