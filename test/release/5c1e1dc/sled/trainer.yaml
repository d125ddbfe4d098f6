action_scale: 0.1
ang_vel_scale: 0.25
cmd_scale: [2.0, 2.0, 0.25]
control_decimation: 10
default_angles: [-0.1, 0.1]
dof_pos_scale: 1.0
dof_vel_scale: 0.05
kds: [0.5, 0.5]
kps: [20, 20]
num_actions: 2
num_obs: 17
simulation_dt: 0.002
