<?xml version="1.0"?>
<!-- A made-up six-joint arm of cylinders, 0.86 m tall with every joint at zero.
     The inertias of the short links include their motors' rotors. -->
<robot name="example_arm">
  <material name="shell"><color rgba="0.2 0.45 0.7 1"/></material>
  <link name="world"/>
  <joint name="mount" type="fixed"><parent link="world"/><child link="base_link"/></joint>
  <link name="base_link">
    <inertial>
      <origin xyz="0 0 0.05"/><mass value="3.0"/>
      <inertia ixx="0.0162" iyy="0.0162" izz="0.0174" ixy="0" ixz="0" iyz="0"/>
    </inertial>
    <visual>
      <origin xyz="0 0 0.05"/><geometry><cylinder radius="0.07" length="0.1"/></geometry>
      <material name="shell"/>
    </visual>
  </link>
  <joint name="shoulder_pan" type="revolute">
    <parent link="base_link"/><child link="shoulder_link"/>
    <origin xyz="0 0 0.1"/><axis xyz="0 0 1"/>
    <limit lower="-2.9" upper="2.9" effort="60" velocity="3.0"/>
    <dynamics damping="0.4"/>
  </joint>
  <link name="shoulder_link">
    <inertial>
      <origin xyz="0 0 0.04"/><mass value="2.0"/>
      <inertia ixx="0.0229" iyy="0.0229" izz="0.0236" ixy="0" ixz="0" iyz="0"/>
    </inertial>
    <visual>
      <origin xyz="0 0 0.04"/><geometry><cylinder radius="0.06" length="0.08"/></geometry>
      <material name="shell"/>
    </visual>
  </link>
  <joint name="shoulder_lift" type="revolute">
    <parent link="shoulder_link"/><child link="upper_arm_link"/>
    <origin xyz="0 0 0.08"/><axis xyz="0 1 0"/>
    <limit lower="-1.9" upper="1.9" effort="80" velocity="3.0"/>
    <dynamics damping="0.4"/>
  </joint>
  <link name="upper_arm_link">
    <inertial>
      <origin xyz="0 0 0.16"/><mass value="2.0"/>
      <inertia ixx="0.0179" iyy="0.0179" izz="0.0016" ixy="0" ixz="0" iyz="0"/>
    </inertial>
    <visual>
      <origin xyz="0 0 0.16"/><geometry><cylinder radius="0.04" length="0.32"/></geometry>
      <material name="shell"/>
    </visual>
  </link>
  <joint name="elbow" type="revolute">
    <parent link="upper_arm_link"/><child link="forearm_link"/>
    <origin xyz="0 0 0.32"/><axis xyz="0 1 0"/>
    <limit lower="-2.6" upper="2.6" effort="50" velocity="3.0"/>
    <dynamics damping="0.3"/>
  </joint>
  <link name="forearm_link">
    <inertial>
      <origin xyz="0 0 0.14"/><mass value="1.3"/>
      <inertia ixx="0.0089" iyy="0.0089" izz="0.0008" ixy="0" ixz="0" iyz="0"/>
    </inertial>
    <visual>
      <origin xyz="0 0 0.14"/><geometry><cylinder radius="0.035" length="0.28"/></geometry>
      <material name="shell"/>
    </visual>
  </link>
  <joint name="wrist_pitch" type="revolute">
    <parent link="forearm_link"/><child link="wrist_1_link"/>
    <origin xyz="0 0 0.28"/><axis xyz="0 1 0"/>
    <limit lower="-2.2" upper="2.2" effort="15" velocity="3.0"/>
    <dynamics damping="0.1"/>
  </joint>
  <link name="wrist_1_link">
    <inertial>
      <origin xyz="0 0 0.035"/><mass value="0.5"/>
      <inertia ixx="0.0043" iyy="0.0043" izz="0.0042" ixy="0" ixz="0" iyz="0"/>
    </inertial>
    <visual>
      <origin xyz="0 0 0.035"/><geometry><cylinder radius="0.03" length="0.07"/></geometry>
      <material name="shell"/>
    </visual>
  </link>
  <joint name="wrist_yaw" type="revolute">
    <parent link="wrist_1_link"/><child link="wrist_2_link"/>
    <origin xyz="0 0 0.07"/><axis xyz="1 0 0"/>
    <limit lower="-2.2" upper="2.2" effort="15" velocity="3.0"/>
    <dynamics damping="0.1"/>
  </joint>
  <link name="wrist_2_link">
    <inertial>
      <origin xyz="0 0 0.03"/><mass value="0.4"/>
      <inertia ixx="0.0032" iyy="0.0032" izz="0.0032" ixy="0" ixz="0" iyz="0"/>
    </inertial>
    <visual>
      <origin xyz="0 0 0.03"/><geometry><cylinder radius="0.03" length="0.06"/></geometry>
      <material name="shell"/>
    </visual>
  </link>
  <joint name="wrist_roll" type="revolute">
    <parent link="wrist_2_link"/><child link="wrist_3_link"/>
    <origin xyz="0 0 0.06"/><axis xyz="0 0 1"/>
    <limit lower="-2.9" upper="2.9" effort="10" velocity="3.0"/>
    <dynamics damping="0.05"/>
  </joint>
  <link name="wrist_3_link">
    <inertial>
      <origin xyz="0 0 0.025"/><mass value="0.3"/>
      <inertia ixx="0.0021" iyy="0.0021" izz="0.0021" ixy="0" ixz="0" iyz="0"/>
    </inertial>
    <visual>
      <origin xyz="0 0 0.025"/><geometry><cylinder radius="0.025" length="0.05"/></geometry>
      <material name="shell"/>
    </visual>
  </link>
  <link name="tool"/>
  <joint name="flange" type="fixed">
    <parent link="wrist_3_link"/><child link="tool"/><origin xyz="0 0 0.05"/>
  </joint>
</robot>
