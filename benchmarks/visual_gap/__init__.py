"""Measure how well `sim2real distance` names the differences between two sets of pictures."""
