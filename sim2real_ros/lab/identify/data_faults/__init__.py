"""Faults of a log itself, which are found before any mechanics is fitted."""
