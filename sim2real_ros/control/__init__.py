"""The policy's and the supervisor's side of a run. ROS nodes and the lockstep loop host the same two."""
