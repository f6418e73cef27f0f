<mujoco><compiler angle="radian"/>
    <worldbody><body name="shoulder_link" pos="0 0 -0.0">
        <joint name="shoulder" axis="0 1 0" range="-2 2" armature="0.02" damping="0.05" frictionloss="0.0"/>
        <geom type="capsule" fromto="0 0 0 0 0 -0.3" size="0.02" mass="1.0" contype="0" conaffinity="0"/><site name="tool" pos="0 0 -0.3"/></body></worldbody>
    <actuator><motor joint="shoulder" ctrlrange="-20 20"/></actuator></mujoco>