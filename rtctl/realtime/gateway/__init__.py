"""The way in to a running rig from other processes: where it is found, and the process that answers there."""
