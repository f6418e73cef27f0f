"""The kinds of task that a session can run. Each has a folder here, and a line in `kinds.TASKS`."""
