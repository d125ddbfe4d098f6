"""What runs at the desk. Nothing on the robot imports it."""
