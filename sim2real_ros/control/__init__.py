"""The policy's and the supervisor's control loops, and the lease, status and journal that they share.

Nothing here needs ROS: the processes in `nodes` and the loop in `sim.lockstep` run the same code.
"""
