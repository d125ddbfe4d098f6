"""Fit the twin to logs. `identify` is the way in; docs/explanation/identification.md explains the rest."""
