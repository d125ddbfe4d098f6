"""`sim2real excite`: a motion that makes the robot's parameters visible."""
