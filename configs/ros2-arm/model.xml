<mujoco model="three joints of a cobot">
  <compiler angle="radian"/>
  <default>
    <geom type="capsule" size=".04" contype="0" conaffinity="0"/>
    <joint axis="0 1 0" range="-3 3" armature="0.5" damping="2"/>
    <!-- The robot's own servo, as a first guess: it trails its target by kv / kp, which is 30 ms. -->
    <position kp="6000" kv="180" forcerange="-100 100" inheritrange="1"/>
  </default>
  <worldbody>
    <!-- The robot holds up its own weight, under position and effort commands alike. -->
    <body name="turret" gravcomp="1">
      <joint name="base" axis="0 0 1"/>
      <geom fromto="0 0 0 0 0 .15" mass="3"/>
      <body name="upper_arm" pos="0 0 .15" gravcomp="1">
        <joint name="shoulder"/>
        <geom fromto="0 0 0 0 0 .4" mass="5"/>
        <body name="forearm" pos="0 0 .4" gravcomp="1">
          <joint name="elbow"/>
          <geom fromto="0 0 0 .4 0 0" mass="3"/>
          <site name="tool" pos=".4 0 0"/>
        </body>
      </body>
    </body>
  </worldbody>
  <actuator>
    <position name="base" joint="base"/>
    <position name="shoulder" joint="shoulder"/>
    <position name="elbow" joint="elbow"/>
  </actuator>
</mujoco>
