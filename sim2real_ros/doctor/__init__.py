"""The checks that `sim2real doctor` runs on a few seconds of a live graph. Nothing here needs ROS."""
