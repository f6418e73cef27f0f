"""Whole jobs that are built on the service: identification, campaigns, making a reference, and the doctor."""
