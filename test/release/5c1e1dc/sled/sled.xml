<mujoco model="sled">
  <compiler angle="radian"/>
  <default><joint axis="0 1 0" range="-0.5 0.5" armature="0.02"/></default>
  <worldbody>
    <geom type="plane" size="5 5 0.1"/>
    <body name="base" pos="0 0 0.2">
      <freejoint/>
      <geom type="box" size="0.2 0.1 0.03" mass="2"/>
      <body name="front" pos="0.2 0 0">
        <joint name="front"/><geom type="box" pos="0 0 -0.08" size="0.01 0.1 0.08" mass="0.2"/>
      </body>
      <body name="rear" pos="-0.2 0 0">
        <joint name="rear"/><geom type="box" pos="0 0 -0.08" size="0.01 0.1 0.08" mass="0.2"/>
      </body>
    </body>
  </worldbody>
</mujoco>
