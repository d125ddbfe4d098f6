# MuJoCo Playground's Go1 joystick policy. Neither the policy nor the robot model comes with this
# package: put them at the paths below, or pass --policy and --robot.
version: 2
name: go1

robot:
  description: go1/scene_mjx_feetonly_flat_terrain.xml
  floating: true
  limits: # from Unitree's URDF; MJCF has no velocity limits
    velocity: {"*": 30.1, "*_calf_joint": 20.06}
    effort: {"*": 23.7, "*_calf_joint": 35.55}
  motors: # plausible figures for simulation, not measured: replace them before using hardware
    torque_constant: {"*": 0.64, "*_calf_joint": 0.96}
    current_from: effort
    peak_current: 40
    rated_current: 15
    resistance: 0.15
    thermal_resistance: 1.5
    thermal_time_constant: 300

policy:
  model: go1/go1_policy.onnx
  period: 0.02
  joints:
    [FR_hip_joint, FR_thigh_joint, FR_calf_joint, FL_hip_joint, FL_thigh_joint, FL_calf_joint,
     RR_hip_joint, RR_thigh_joint, RR_calf_joint, RL_hip_joint, RL_thigh_joint, RL_calf_joint]
  default_pose: {"?R_hip_joint": 0.1, "?L_hip_joint": -0.1, "*_thigh_joint": 0.9, "*_calf_joint": -1.8}
  kp: 35
  kd: 0.5
  observations:
    - term: base_lin_vel
      params: {offset: [-0.01592, -0.06659, -0.00617]} # training read it at the model's imu site
    - base_ang_vel
    - projected_gravity
    - joint_pos_rel
    - joint_vel
    - last_action
    - goal
  action: {type: position, scale: 0.5}
  goal: {type: velocity, min: [-1.0, -0.8, -1.2], max: [1.0, 0.8, 1.2]}

safety:
  safe_state: {kind: damp, kd: 2.0}
  blend_time: 0.2
  tilt: 0.8
  temperature: {trip: 80}
  voltage: {min: 19, max: 26}
  # A calf is flung past its trip speed for a few milliseconds while the robot still walks.
  overspeed_patience: 0.015
  # A walking gait moves its targets far faster than its joints, and swings them close to their stops.
  braking: {deceleration: 2000, latency: 0.005}
  envelopes:
    powered: {slew: 60}
    tethered: {slew: 45, velocity: {"*": 22, "*_calf_joint": 20.06}, effort: {"*": 20, "*_calf_joint": 28}}

gates:
  task: {type: velocity, tolerance: 0.2}

topics:
  goal: cmd_vel

simulation:
  joint_damping: 0 # the model's passive damping is the policy's kd, which the motors apply
