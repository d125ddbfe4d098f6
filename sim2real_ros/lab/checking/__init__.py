"""`sim2real check`: what can be learned about a deployment without the robot.

Start at `preflight.py`, which gathers the failures and warnings. `diagnosis.py` compares the contract with
reference samples.
"""
