"""What is worked out from the model before anything moves: its dynamics, the plan, and rehearsals."""
