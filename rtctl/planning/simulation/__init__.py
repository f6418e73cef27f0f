"""Simulation inside one process, for rehearsals and campaigns."""
