"""`sim2real excite`: write a motion from which the robot's parameters can be identified.

The way in is `excitation`, which plans the motion and writes it as a deployment. `motion` designs the
trajectories, and `preview` runs the result in simulation.
"""
