"""The real-time process, and the memory that it shares with the service."""
