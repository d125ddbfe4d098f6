"""The deployment file, and everything resolved from it."""
