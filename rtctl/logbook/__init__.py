"""The folder that holds an experiment's trials, commands and decisions."""
