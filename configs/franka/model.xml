<!-- An FR3 with no hand. Lengths, masses and ranges are from Franka Robotics' franka_description (Apache-2.0); the armature is a guess. -->
<mujoco model="fr3">
  <compiler angle="radian" balanceinertia="true"/>
  <option timestep="0.001" integrator="implicitfast"/>
  <default><joint axis="0 0 1" armature="0.1"/><geom type="capsule" size=".045" contype="0" conaffinity="0" mass="0" rgba=".9 .9 .9 1"/></default>
  <worldbody>
    <geom fromto="0 0 0 0 0 .333"/>
    <body name="link1" pos="0 0 0.333" quat="1 0 0 0">
      <inertial mass="2.927" pos="0 -0.01813 -0.0386" fullinertia="0.02393 0.02248 0.00635 1.3e-05 -0.000114 -0.001995"/>
      <joint name="joint1" range="-2.75 2.75"/>
      <geom type="sphere" size=".06"/>
      <body name="link2" pos="0 0 0" quat="1 -1 0 0">
        <inertial mass="2.936" pos="0.00318 -0.07432 0.00881" fullinertia="0.04194 0.02515 0.0617 0.000203 0.004078 -0.004225"/>
        <joint name="joint2" range="-1.79 1.79"/>
        <geom fromto="0 0 0 0 -0.316 0"/>
        <body name="link3" pos="0 -0.316 0" quat="1 1 0 0">
          <inertial mass="2.245" pos="0.0407 -0.00482 -0.02897" fullinertia="0.0241 0.01974 0.01904 0.002405 -0.002856 -0.002104"/>
          <joint name="joint3" range="-2.9 2.9"/>
          <geom fromto="0 0 0 0.0825 0 0"/>
          <body name="link4" pos="0.0825 0 0" quat="1 1 0 0">
            <inertial mass="2.616" pos="-0.04591 0.06305 -0.00852" fullinertia="0.03453 0.02888 0.04126 0.01323 0.01015 -0.000976"/>
            <joint name="joint4" range="-3.04 -0.15"/>
            <geom fromto="0 0 0 -0.0825 0.384 0"/>
            <body name="link5" pos="-0.0825 0.384 0" quat="1 -1 0 0">
              <inertial mass="2.327" pos="-0.0016 0.02925 -0.0973" fullinertia="0.05161 0.04788 0.01642 -0.005715 -0.003567 0.01067"/>
              <joint name="joint5" range="-2.81 2.81"/>
              <geom type="sphere" size=".06"/>
              <body name="link6" pos="0 0 0" quat="1 1 0 0">
                <inertial mass="1.817" pos="0.05971 -0.04103 -0.01017" fullinertia="0.005412 0.01406 0.01608 0.006193 0.001422 -0.001314"/>
                <joint name="joint6" range="0.55 4.52"/>
                <geom fromto="0 0 0 0.088 0 0"/>
                <body name="link7" pos="0.088 0 0" quat="1 1 0 0">
                  <inertial mass="0.6271" pos="0.00452 0.00863 -0.01616" fullinertia="0.000211 0.000177 6e-05 -2.4e-05 4.6e-05 8.7e-05"/>
                  <joint name="joint7" range="-3.01 3.01"/>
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
