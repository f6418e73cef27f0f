"""The driver interface, the wire, the host with its watchdog, and the simulator."""
