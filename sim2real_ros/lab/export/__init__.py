"""`sim2real export`: write runs as episodes for learning.

`episodes.read_episode` turns a log into an episode. The way in for writing is `folder.export_episodes`, which
writes NumPy archives itself and a LeRobot data set through `lerobot`.
"""
