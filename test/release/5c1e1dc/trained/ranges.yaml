version: 1
calibration: ../pendulum/twin.yaml
ranges:
  observation_delay: {low: 0.0, high: 0.04, nominal: 0.0}
  action_hold: {low: 0.0, high: 2.0, nominal: 0.0}
  dropout: {low: 0.0, high: 0.05, nominal: 0.0}
  friction_swap: {low: 0.7, high: 1.4, nominal: 1.0}
  initial_pose.pivot: {low: -0.05, high: 0.05, nominal: 0.0}
  delay.pivot: {low: 0.0, high: 0.01905, nominal: 0.00952707, group: bus}
  gain.pivot: {low: 0.7198, high: 0.8797, nominal: 0.799723, deviation: 0.03999, group: supply, coupling: 0.7, source: measured}
  effort_limit.pivot: {low: 16.0, high: 20.0, nominal: 20.0, group: supply, coupling: 0.7}
  thermal_derating.pivot: {low: 0.0, high: 0.004753, nominal: 0.0, deviation: 0.001188, source: measured}
  compliance.pivot: {low: 0.0, high: 0.004403, nominal: 0.0, deviation: 0.001101, source: measured}
  backlash.pivot: {low: 0.0, high: 0.0002739, nominal: 0.0, deviation: 6.848e-05, source: measured}
  coulomb_friction.pivot: {low: 0.1789, high: 0.2186, nominal: 0.19874, deviation: 0.009937, group: lubrication, coupling: 0.7, source: measured}
  static_friction.pivot: {low: 0.0, high: 0.006144, nominal: 0.0, deviation: 0.001536, group: lubrication, coupling: 0.7, source: measured}
  load_friction.pivot: {low: 0.0, high: 0.009588, nominal: 0.0, deviation: 0.002397, source: measured}
  viscous_damping.pivot: {low: 0.03014, high: 0.08856, nominal: 0.0593508, deviation: 0.01461, group: lubrication, coupling: 0.7, source: measured}
  position_noise.pivot: {low: 0.0, high: 0.0001975, nominal: 9.87552e-05}
  mass.rod: {low: 0.8, high: 1.2, nominal: 1.0}
  center_x.rod: {low: 0.174, high: 0.226, nominal: 0.2}
  center_y.rod: {low: -0.02598, high: 0.02598, nominal: 0.0}
  center_z.rod: {low: -0.02598, high: 0.02598, nominal: 0.0}
  stretch_x.rod: {low: 0.9, high: 1.1, nominal: 1.0}
  stretch_y.rod: {low: 0.9, high: 1.1, nominal: 1.0}
  stretch_z.rod: {low: 0.9, high: 1.1, nominal: 1.0}
