"""`sim2real gap`: measure how far a log is from a model or from a second log, and name the causes.

The way in is `attribution.measure_gap`. `alignment` and `signals` put two runs on one clock, and `figures`
measures the gap. `causes` ranks mechanisms with the fit of `lab.identify`, `onset` finds when the error
starts, and `layers` splits it between simulators. `report` shows the result, and `evidence` records it for
the gates.
"""
