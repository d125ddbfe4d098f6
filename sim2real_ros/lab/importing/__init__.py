"""`sim2real import`: read a trainer's own files into a deployment, so that nobody retypes a contract.

Start at `deployment_file.py`. `detection.py` picks a reader from `trainers/`, which fills a `Draft`. The
`draft_*` modules add limits, safety and gates, and write the text.
"""
