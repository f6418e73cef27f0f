"""The rig and its processes: starting them, giving orders, and what must be so before it is powered."""
