rename:
  Rotation: shoulder_pan
  Pitch: shoulder_lift
  Elbow: elbow_flex
  Wrist_Pitch: wrist_flex
  Wrist_Roll: wrist_roll
  Jaw: {to: gripper, scale: 1.91986, offset: -0.17453} # logged as 0 to 1 of its range
