<mujoco model="pendulum plant">
  <worldbody>
    <body name="rod">
      <inertial pos="0 0 -.5" mass="0.6" diaginertia="0.0005 0.0005 0.0005"/>
      <joint name="pivot" axis="0 1 0" damping="0.12" frictionloss="0.03"/>
      <geom type="capsule" size=".015" fromto="0 0 0 0 0 -.5" contype="0" conaffinity="0" mass="0"/>
    </body>
  </worldbody>
  <actuator><motor name="pivot" joint="pivot" ctrlrange="-3 3"/></actuator>
</mujoco>
