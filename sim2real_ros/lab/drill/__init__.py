"""`sim2real drill`: faults injected into a user's own deployment in simulation, each with its expected response.

Start at `catalogue.py`, which runs them all. The in-process drills use `rig.py`, and those on the real
process graph use `scene.py`.
"""
