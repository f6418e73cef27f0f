<mujoco model="servo arm plant">
  <compiler angle="radian"/>
  <option timestep="0.001" integrator="implicitfast"/>
  <default><geom type="capsule" size=".03" contype="0" conaffinity="0"/></default>
  <worldbody>
    <body name="upper_arm">
      <joint name="shoulder" axis="0 1 0" range="-2 2" armature="0.05" damping="0.4" frictionloss="0.3"/>
      <geom fromto="0 0 0 .35 0 0" mass="1.5"/>
      <body name="forearm" pos=".35 0 0">
        <joint name="elbow" axis="0 1 0" range="-2.4 2.4" armature="0.02" damping="0.15" frictionloss="0.1"/>
        <geom fromto="0 0 0 .3 0 0" mass="0.8"/>
        <site name="tool" pos=".3 0 0"/>
        <geom type="sphere" pos=".3 0 0" mass="0.3"/>
      </body>
    </body>
  </worldbody>
  <actuator>
    <position name="shoulder" joint="shoulder" kp="260" kv="16" ctrlrange="-2 2" forcerange="-40 40"/>
    <position name="elbow" joint="elbow" kp="110" kv="3.5" ctrlrange="-2.4 2.4" forcerange="-15 15"/>
  </actuator>
</mujoco>
