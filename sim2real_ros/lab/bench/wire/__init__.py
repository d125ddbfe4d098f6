"""From wire to wire: the time from a Unitree robot's LowState to the LowCmd that is made from it.

`timing.py` is the way in. The `contenders.py`, which are the stack and the `baselines.py`, take turns on
`stage.py`, where `player.py` plays the robot from `tapes.py`. `attribution.py` finds each command's state, and
`tally.py` makes the figures.
"""
