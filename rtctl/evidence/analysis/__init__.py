"""What a logbook says: status, tables and plots. Nothing here writes to it."""
