<mujoco model="rough SO-101">
  <!-- Rods with about the lengths, masses and ranges of an SO-101. At zero the upper arm stands and the forearm is level. -->
  <compiler angle="radian"/>
  <default>
    <geom type="capsule" size=".015" contype="0" conaffinity="0"/>
    <joint axis="0 1 0" armature="0.028" damping="0.03"/>
    <position kp="10" kv="0.6" forcerange="-2.9 2.9" inheritrange="1"/>
  </default>
  <worldbody>
    <body name="shoulder" pos="0 0 .06">
      <joint name="shoulder_pan" axis="0 0 -1" range="-1.92 1.92"/>
      <geom fromto="0 0 0 .03 0 .055" mass="0.1"/>
      <body name="upper_arm" pos=".03 0 .055">
        <joint name="shoulder_lift" range="-1.74 1.74"/>
        <geom fromto="0 0 0 .028 0 .113" mass="0.1"/>
        <body name="forearm" pos=".028 0 .113">
          <joint name="elbow_flex" range="-1.69 1.69"/>
          <geom fromto="0 0 0 .135 0 0" mass="0.1"/>
          <body name="wrist" pos=".135 0 0">
            <joint name="wrist_flex" range="-1.65 1.65"/>
            <geom fromto="0 0 0 .06 0 0" mass="0.08"/>
            <body name="hand" pos=".06 0 0">
              <joint name="wrist_roll" axis="-1 0 0" range="-2.74 2.84"/>
              <geom fromto="0 0 0 .06 0 0" mass="0.09"/>
              <site name="tool" pos=".1 0 0"/>
              <body name="jaw" pos=".023 0 .02">
                <joint name="gripper" axis="0 -1 0" range="-0.17 1.74"/>
                <geom fromto="0 0 0 .07 0 0" size=".006" mass="0.012"/>
              </body>
            </body>
          </body>
        </body>
      </body>
    </body>
  </worldbody>
  <actuator>
    <position name="shoulder_pan" joint="shoulder_pan"/>
    <position name="shoulder_lift" joint="shoulder_lift"/>
    <position name="elbow_flex" joint="elbow_flex"/>
    <position name="wrist_flex" joint="wrist_flex"/>
    <position name="wrist_roll" joint="wrist_roll"/>
    <position name="gripper" joint="gripper"/>
  </actuator>
</mujoco>
