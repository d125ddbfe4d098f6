"""Chunks of actions that are computed in the background, while the last chunk plays."""
