"""ROS 2 processes that host the core. The only code that imports rclpy."""
