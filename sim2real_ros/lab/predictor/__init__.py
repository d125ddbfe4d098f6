"""`sim2real train predictor`: fit, on the twin, the model that `policy/predictor.py` runs.

`training.py` is the order of work. `episodes.py` gathers data at the delays of `candidates.py`, `fitting.py` fits
the weights, `graph.py` writes them as ONNX, and `scores.py` compares the result with the base.
"""
