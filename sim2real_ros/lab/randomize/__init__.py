"""`sim2real randomize`: ranges for the robot's parameters, and draws from them."""
