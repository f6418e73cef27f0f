<mujoco model="hanging leg">
  <compiler angle="radian"/>
  <default><geom type="capsule" size=".02" contype="0" conaffinity="0"/></default>
  <worldbody>
    <body name="thigh">
      <joint name="hip" axis="0 1 0" range="-1.5 1.5" armature="0.03" damping="0.1"/>
      <geom fromto="0 0 0 0 0 -.25" mass="1.0"/>
      <body name="shank" pos="0 0 -.25">
        <joint name="knee" axis="0 1 0" range="-2 2" armature="0.01" damping="0.05"/>
        <geom fromto="0 0 0 0 0 -.25" mass="0.5"/>
        <site name="foot" pos="0 0 -.25"/>
      </body>
    </body>
  </worldbody>
  <actuator>
    <motor name="hip" joint="hip" forcerange="-8 8"/>
    <motor name="knee" joint="knee" forcerange="-4 4"/>
  </actuator>
</mujoco>
