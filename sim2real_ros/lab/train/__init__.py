"""`sim2real train` and `sim2real base`: residuals, base controllers and a Gymnasium environment.

Start at `training.py` for a residual by imitation, `ppo/` for one by reinforcement learning, `bases.py` for a base
controller, and `environment.py` to use your own trainer.
"""
