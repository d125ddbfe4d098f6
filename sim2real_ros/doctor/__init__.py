"""What `sim2real doctor` makes of a few seconds of a live graph. Nothing here needs ROS."""
