"""From wire to wire: the time from a Unitree robot's LowState to the LowCmd that is made from it.

`timing.py` is the way in. In `arena.py` the stack and the two `baselines.py` take turns, while `player.py` plays
the robot from `tapes.py`. `attribution.py` finds each command's state, and `tally.py` makes the figures.
"""
