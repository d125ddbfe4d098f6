"""The topics and services between our own processes. All are relative to the namespace."""

# Topics.
LEASE = "gates/lease"
GATE_STATUS = "gates/status"
STATUS = "sim2real/status"
EVENTS = "sim2real/events"
REQUEST = "policy/request"
POLICY_RECORDS = "policy/cycle"
POLICY_FRAMES = {"color": "policy/frames/color", "depth": "policy/frames/depth"}  # by the camera's type
SUPERVISOR_RECORDS = "supervisor/step"
TURN = "lockstep/turn"
RELAY_TURN = "lockstep/relay_turn"
SUPERVISOR_TURN = "lockstep/supervisor_turn"
DONE = "lockstep/done"
TRUTH = "lockstep/truth"
OWN_TOPICS = (
    LEASE,
    GATE_STATUS,
    STATUS,
    EVENTS,
    REQUEST,
    POLICY_RECORDS,
    *POLICY_FRAMES.values(),
    SUPERVISOR_RECORDS,
    TURN,
    RELAY_TURN,
    SUPERVISOR_TURN,
    DONE,
    TRUTH,
)

# Services.
START = "gates/start"
START_WITH = "gates/start_with"
CONFIRM_SUPPORT = "gates/confirm_support"
STOP = "gates/stop"
STOP_WITH = "gates/stop_with"
SWITCH = "gates/switch"
REVIEW = "gates/review"
REVIEW_JSON = "gates/review_json"
REVIEW_OF = "gates/review_of"
APPROVE = "gates/approve"
JUDGE = "gates/judge"
DEMOTE = "gates/demote"
RESET = "gates/reset"
ESTOP = "supervisor/estop"
RELEASE_ESTOP = "supervisor/release_estop"
SUPERVISOR_RESET = "supervisor/reset"
STAND_UP = "robot/stand_up"

# Message types.
STRING = "std_msgs/msg/String"
BOOL = "std_msgs/msg/Bool"
ARRAY = "std_msgs/msg/Float64MultiArray"
COMMAND = "trajectory_msgs/msg/JointTrajectory"
JOINT_STATE = "sensor_msgs/msg/JointState"
IMU = "sensor_msgs/msg/Imu"
ODOMETRY = "nav_msgs/msg/Odometry"
BATTERY = "sensor_msgs/msg/BatteryState"
CLOCK = "rosgraph_msgs/msg/Clock"
DIAGNOSTICS = "diagnostic_msgs/msg/DiagnosticArray"
