"""`sim2real train`: base controllers, residuals and a Gymnasium environment."""
