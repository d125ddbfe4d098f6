rate: 5000
joints: [joint_1, joint_2, joint_3, joint_4]
columns:
  position: {column: "pos_read_data/Joint_{number}", scale: [0.03125, 0.03125, 0.0222222222222, -0.0208333333333], offset: [0, -1.5707963268, 1.5707963268, 0]}
  effort: {column: "curr_data/Joint_{number}", scale: [32, 32, 45, -48]}
  joint_5.position: {column: pos_read_data/Joint_5, scale: 0.0222222222222}
  joint_6.position: {sum: {pos_read_data/Joint_6: 0.03125, pos_read_data/Joint_5: -0.0222222222222}}
  joint_5.effort: {sum: {curr_data/Joint_5: 45, curr_data/Joint_6: 32}}
  joint_6.effort: {column: curr_data/Joint_6, scale: 32}
