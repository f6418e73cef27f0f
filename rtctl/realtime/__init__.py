"""What must answer at once: the control law, the loop that runs it, and the gateway that carries a stop."""
