"""Figures and reports computed from logs."""
