"""What every driver must do. `device` checks a Python class, and `wire` a running host in any language."""
