<mujoco model="forearm with a compliant wrist">
  <compiler angle="radian"/>
  <option timestep="0.002" integrator="implicitfast"/>
  <default><geom type="capsule" size=".025" contype="0" conaffinity="0" mass="0"/></default>
  <worldbody>
    <body name="forearm" pos="0 0 .6">
      <inertial pos="0 0 -.13" mass="1.2" diaginertia=".008 .008 .001"/>
      <joint name="elbow" axis="0 1 0" range="-2 2" armature="0.01"/>
      <geom fromto="0 0 0 0 0 -.28"/>
      <body name="hand" pos="0 0 -.28">
        <inertial pos="0 0 -.08" mass="0.5" diaginertia=".001 .001 .0004"/>
        <joint name="wrist" axis="0 1 0" stiffness="10" damping="0.02"/>
        <geom fromto="0 0 0 0 0 -.16"/>
      </body>
    </body>
  </worldbody>
  <actuator><motor name="elbow" joint="elbow" ctrlrange="-20 20"/></actuator>
</mujoco>
