"""Whether this computer can keep time, and what would help it."""
