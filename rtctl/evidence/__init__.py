"""What can be shown from a logbook after the run: its figures, and its replay."""
