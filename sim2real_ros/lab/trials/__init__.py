"""Simulated runs on randomized models, alone or in batches."""
