"""The ROS 2 processes of a deployment, one to a file. This is the only package that imports rclpy.

Joint states go from `driver`, or `simulated_robot`, to `policy` and `supervisor`. The policy's requests
go to the supervisor, and only the supervisor's commands go back. `gates` issues the lease that allows a run,
`logger` records it, and `backstop` takes over if the driver dies.
"""
