<!-- What the simulators play: model.xml with other masses and armature, and with damping and friction. These are made up. -->
<mujoco model="fr3-plant">
  <compiler angle="radian" balanceinertia="true"/>
  <option timestep="0.001" integrator="implicitfast"/>
  <default><joint axis="0 0 1" armature="0.13"/><geom type="capsule" size=".045" contype="0" conaffinity="0" mass="0" rgba=".9 .9 .9 1"/></default>
  <worldbody>
    <geom fromto="0 0 0 0 0 .333"/>
    <body name="link1" pos="0 0 0.333" quat="1 0 0 0">
      <inertial mass="3.22" pos="0 -0.01813 -0.0386" fullinertia="0.02632 0.02473 0.006985 1.5e-05 -0.000125 -0.002195"/>
      <joint name="joint1" range="-2.75 2.75" damping="1" frictionloss="0.4"/>
      <geom type="sphere" size=".06"/>
      <body name="link2" pos="0 0 0" quat="1 -1 0 0">
        <inertial mass="2.789" pos="0.00318 -0.07432 0.00881" fullinertia="0.03984 0.02389 0.05862 0.000192 0.003874 -0.004014"/>
        <joint name="joint2" range="-1.79 1.79" damping="1" frictionloss="0.4"/>
        <geom fromto="0 0 0 0 -0.316 0"/>
        <body name="link3" pos="0 -0.316 0" quat="1 1 0 0">
          <inertial mass="2.469" pos="0.0407 -0.00482 -0.02897" fullinertia="0.02651 0.02172 0.02095 0.002645 -0.003142 -0.002315"/>
          <joint name="joint3" range="-2.9 2.9" damping="1" frictionloss="0.4"/>
          <geom fromto="0 0 0 0.0825 0 0"/>
          <body name="link4" pos="0.0825 0 0" quat="1 1 0 0">
            <inertial mass="2.746" pos="-0.04591 0.06305 -0.00852" fullinertia="0.03626 0.03033 0.04332 0.01389 0.01066 -0.001025"/>
            <joint name="joint4" range="-3.04 -0.15" damping="1" frictionloss="0.4"/>
            <geom fromto="0 0 0 -0.0825 0.384 0"/>
            <body name="link5" pos="-0.0825 0.384 0" quat="1 -1 0 0">
              <inertial mass="2.211" pos="-0.0016 0.02925 -0.0973" fullinertia="0.04903 0.04548 0.0156 -0.005429 -0.003389 0.01014"/>
              <joint name="joint5" range="-2.81 2.81" damping="0.5" frictionloss="0.15"/>
              <geom type="sphere" size=".06"/>
              <body name="link6" pos="0 0 0" quat="1 1 0 0">
                <inertial mass="1.999" pos="0.05971 -0.04103 -0.01017" fullinertia="0.005954 0.01546 0.01769 0.006813 0.001564 -0.001445"/>
                <joint name="joint6" range="0.55 4.52" damping="0.5" frictionloss="0.15"/>
                <geom fromto="0 0 0 0.088 0 0"/>
                <body name="link7" pos="0.088 0 0" quat="1 1 0 0">
                  <inertial mass="0.8153" pos="0.00452 0.00863 -0.01616" fullinertia="0.000274 0.00023 7.8e-05 -3.2e-05 5.9e-05 0.000114"/>
                  <joint name="joint7" range="-3.01 3.01" damping="0.5" frictionloss="0.15"/>
                  <geom fromto="0 0 0 0 0 0.107"/>
                  <site name="tool" pos="0 0 .107"/>
                </body>
              </body>
            </body>
          </body>
        </body>
      </body>
    </body>
  </worldbody>
  <actuator>
    <motor name="joint1" joint="joint1" ctrlrange="-87 87"/>
    <motor name="joint2" joint="joint2" ctrlrange="-87 87"/>
    <motor name="joint3" joint="joint3" ctrlrange="-87 87"/>
    <motor name="joint4" joint="joint4" ctrlrange="-87 87"/>
    <motor name="joint5" joint="joint5" ctrlrange="-12 12"/>
    <motor name="joint6" joint="joint6" ctrlrange="-12 12"/>
    <motor name="joint7" joint="joint7" ctrlrange="-12 12"/>
  </actuator>
</mujoco>
