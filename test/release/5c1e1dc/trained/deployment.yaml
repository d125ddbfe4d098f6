# pendulum with a trained residual, written by `sim2real train`.
version: 1
name: pendulum
robot: {description: /srv/robot/pendulum/pendulum.urdf}
policy:
  model: /srv/robot/pendulum/policy.onnx
  period: 0.02
  joints: [pivot]
  default_pose: 0
  kp: 20
  kd: 1.5
  observations: [joint_pos, goal]
  goal:
    type: array
    size: 1
    initial: [0.3]
    min: [-0.6]
    max: [0.6]
  stages:
    adaptation:
      model: encoder.onnx
      outputs: {latent: 1}
      bound: 4.0
      observations:
      - joint_pos_rel
      - {term: joint_vel, history: 3}
      - {term: last_effort, history: 3}
  residual:
    model: residual.onnx
    type: position
    limit: [0.25]
    slew: [2.5]
    observations:
    - joint_pos_rel
    - joint_vel
    - {term: base_effort, history: 2}
    - term: stage_output
      params: {stage: adaptation}
    samples: samples.jsonl
safety:
  safe_state: hold
  blend_time: 0.2
  ramp_time: 0.2
  envelopes:
    powered: {slew: 3}
gates:
  runs: 1
  shadow: {min_duration: 0.2, max_saturation: null}
  tethered: {min_duration: 0.2, max_saturation: null}
  powered: {min_duration: 0.2, max_saturation: null}
