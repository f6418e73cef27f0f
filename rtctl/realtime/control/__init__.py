"""The control law: the plan that it plays, the pure `tick`, and the gains."""
