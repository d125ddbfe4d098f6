"""The calibrated motors and sensor noise, for any simulator."""
