# An excitation of pendulum, written by `sim2real excite`. Its parts, in s from the start:
#   chirp: 1.20 to 6.38
#   multisine: 6.38 to 11.56
version: 1
name: pendulum-excite
robot: {description: /srv/robot/pendulum/pendulum.urdf}
policy:
  model: motion.onnx
  period: 0.02
  joints: [pivot]
  default_pose: 0.0
  kp: 20.0
  kd: 1.5
  observations: [joint_pos_rel]
  recurrent: {step: next_step}
  start_delay: 1.2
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
  run_seconds: 11.56
  checks:
    tethered: [drill]
    powered: []
simulation:
  calibration:
    version: 1
    joints:
      pivot: {delay: 0.01, gain: 0.8, coulomb_friction: 0.2, position_noise: 0.0001}
