version: 1
joints:
  pivot:
    delay: 0.00952707
    gain: 0.799723
    coulomb_friction: 0.19874
    viscous_damping: 0.0593508
    armature: 0.0
    position_noise: 9.87552e-05
    intervals:
      gain: [0.795268, 0.804179]
      coulomb_friction: [0.194057, 0.203423]
      viscous_damping: [0.0301385, 0.0885631]
      backlash: [0.0, 0.000273922]
      static_friction: [0.0, 0.00614351]
      load_friction: [0.0, 0.00958767]
      compliance: [0.0, 0.00440258]
      thermal_derating: [0.0, 0.00475349]
notes:
- Fitted to fit.mcap on pendulum.urdf.
- 'Held-out position error: 0.131 mrad RMS with the twin, 22.8 mrad before.'
