"""`sim2real bench`: timings, each measured beside its baseline in the same run.

There is one way in for each part: `step.py` for the control step, `loop.py` for latency on the graph,
`wire/` for a robot's own messages, `logs.py` for long logs, and `soak.py` for a long run.
"""
