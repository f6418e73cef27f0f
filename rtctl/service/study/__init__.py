"""An experiment bound to its logbook, its learner and its participant."""
