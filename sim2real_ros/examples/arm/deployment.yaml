# The bundled example: a six-joint arm that moves its tool to a point. `example:arm` names this file.
version: 2
name: arm

robot:
  description: arm.urdf
  motors:
    torque_constant: [8, 8, 6, 3, 3, 3]
    peak_current: [9, 12, 10, 6, 6, 4]
    rated_current: [3, 4, 3.5, 2, 2, 1.5]
    resistance: 1.2
    thermal_resistance: 2.0
    thermal_time_constant: 120

policy:
  model: policy.onnx
  period: 0.02
  joints: [shoulder_pan, shoulder_lift, elbow, wrist_pitch, wrist_yaw, wrist_roll]
  default_pose: [0, 0.4, 1.3, 0.8, 0, 0]
  kp: [200, 300, 200, 60, 40, 20]
  kd: [18, 26, 15, 3, 2, 1]
  observations:
    - joint_pos_rel
    - {term: goal_offset, params: {frame: tool}, clip: 0.06, scale: 16}
  action: {type: position_increment, increment_from: measured, scale: 0.1, clip: 2.5}
  goal:
    type: point
    initial: [0.4, 0.2, 0.4]
    min: [0.3, -0.3, 0.15] # the box that it was trained in
    max: [0.55, 0.3, 0.5]

safety:
  safe_state: hold
  blend_time: 0.3
  ramp_time: 0.3
  temperature: {trip: 80, source: both}
  voltage: {min: 20, max: 28}
  tracking: {error: 0.4}
  oscillation: {velocity: 0.5}
  zones:
    - {name: table, frame: tool, keep: outside, min: [-1, -1, -1], max: [1, 1, 0.03]}
  envelopes:
    tethered: {scale: 0.6, slew: 1.0}

gates:
  task: {type: reach, frame: tool, tolerance: 0.01}

simulation:
  tether: {frame: wrist_1_link, slack: 0.3, hook_height: 0}
