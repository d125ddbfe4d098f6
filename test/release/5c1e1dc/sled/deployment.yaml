# Written by `sim2real import` from policy.onnx, as unitree_rl_gym.
# NOTE: trainer.yaml names no joints. Assumed: training used the order of sled.xml. If it did not, pass
# --joint-order.
# NOTE: trainer.yaml has no gait period. Assumed: 0.8 s, as in unitree_rl_gym's code. If you changed it, pass
# --gait-period.
# NOTE: sled.xml gives no velocity limits. Taken from --max-velocity.
# NOTE: sled.xml gives no effort limits. Taken from --max-effort.
version: 1
name: sled

robot:
  # Gives every limit that is not listed below.
  description: sled.xml
  limits:
    # sled.xml gives no velocity limits. Taken from --max-velocity.
    velocity: 10
    # sled.xml gives no effort limits. Taken from --max-effort.
    effort: 10

policy:
  model: policy.onnx
  # trainer.yaml, simulation_dt × control_decimation
  period: 0.02
  # The order of sled.xml, as unitree_rl_gym's loop takes it.
  joints: [front, rear]
  # trainer.yaml, default_angles
  default_pose: {front: -0.1, rear: 0.1}
  # trainer.yaml, kps
  kp: 20
  # trainer.yaml, kds
  kd: 0.5
  # The order is unitree_rl_gym's; the scales are from trainer.yaml.
  observations:
    - {term: base_ang_vel, scale: 0.25}
    - projected_gravity
    - {term: goal, scale: [2, 2, 0.25]}
    - joint_pos_rel
    - {term: joint_vel, scale: 0.05}
    - last_action
    - {term: gait_phase, params: {period: 0.8, start: 0.02}}
  action:
    type: position
    # trainer.yaml, action_scale
    scale: 0.1
  # The source does not say which commands training drew. Add `min` and `max`: none bounds it now.
  goal: {type: velocity}

# The supervisor's defaults hold wherever nothing is set. The sources say nothing of motor currents,
# temperatures, the battery or the workspace, so those interlocks are NOT ON: set robot.motors,
# safety.temperature, safety.voltage and safety.zones from your robot's data sheet before using hardware.
safety:
  safe_state:
    # The base is free, so a stop lets it sink. Catch it on a tether.
    kind: damp
  # Our choice: under a longer blend, the policy cannot balance through its first step.
  blend_time: 0.2
  # Our choice: a walking robot that leans this far is falling.
  tilt: 0.8
  envelopes:
    tethered:
      # Our choice: at the default of half its speed limits, the swing of a healthy leg trips.
      scale: 0.8

gates:
  task:
    # Judged by odometry, which must then be published.
    type: velocity
    # Our choice, in m/s. Set what your task needs.
    tolerance: 0.2

topics:
  goal: cmd_vel
