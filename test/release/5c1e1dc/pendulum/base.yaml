version: 1
name: pendulum
robot: {description: pendulum.urdf}
policy:
  model: policy.onnx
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
safety:
  safe_state: hold
  blend_time: 0.2
  ramp_time: 0.2
  envelopes:
    powered: {slew: 3}
gates:
  runs: 1
  shadow: &id001 {min_duration: 0.2, max_saturation: null}
  tethered: *id001
  powered: *id001
