"""The process that starts the rig, records it, and commits what the learner proposes and the gate accepts."""
