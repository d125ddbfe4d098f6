"""`sim2real noise`: the noise of each sensor in a log."""
