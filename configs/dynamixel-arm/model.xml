<mujoco model="small hanging arm">
  <compiler angle="radian"/>
  <default>
    <geom type="capsule" size=".015" contype="0" conaffinity="0"/>
    <joint axis="0 1 0" range="-1.8 1.8" armature="0.015" damping="0.03"/>
    <position kp="10" kv="0.7" ctrlrange="-1.8 1.8" forcerange="-2.5 2.5"/>
  </default>
  <worldbody>
    <body name="upper_arm">
      <joint name="shoulder"/>
      <geom fromto="0 0 0 0 0 -.18" mass="0.25"/>
      <body name="forearm" pos="0 0 -.18">
        <joint name="elbow"/>
        <geom fromto="0 0 0 0 0 -.18" mass="0.25"/>
        <site name="tool" pos="0 0 -.18"/>
      </body>
    </body>
  </worldbody>
  <actuator>
    <position name="shoulder" joint="shoulder"/>
    <position name="elbow" joint="elbow"/>
  </actuator>
</mujoco>
