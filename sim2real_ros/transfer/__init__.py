"""Will the policy survive the real robot, and what to do if not: randomization, stress and training."""
