"""Parts that only simulations and benchmarks use."""
