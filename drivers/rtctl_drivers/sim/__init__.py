"""The MuJoCo simulator, which is a driver like any other."""
