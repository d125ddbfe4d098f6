"""Fit the twin to logs. `identify` is the way in; docs/identification-method.md explains the rest."""
