"""`sim2real train residual --method ppo`: a residual that optimizes the task's reward. Start at `training.py`."""
