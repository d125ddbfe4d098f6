"""`sim2real archive`: a campaign in one file that verifies and replays anywhere.

Start at `packing.py`. `unpacking.py` verifies and opens an archive, and `replaying.py` replays its runs.
"""
