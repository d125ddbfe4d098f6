"""`sim2real stress`: how far each parameter can move before the policy fails."""
