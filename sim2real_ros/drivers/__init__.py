"""Hardware behind the supervisor. The protocols are bytes and arrays here, with no need for ROS."""
