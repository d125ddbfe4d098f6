"""Standard ROS 2 messages as CDR bytes, shared by the nodes and the log, with no need for ROS."""
