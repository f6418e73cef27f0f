"""One run, from the handshake to the last stop, and the only run loop."""
