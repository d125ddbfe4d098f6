"""The figures of `gap` and `identify`. Run them with `python -m benchmarks.twin`."""
