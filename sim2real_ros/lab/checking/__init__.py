"""`sim2real check`: what can be learned about a deployment without the robot."""
