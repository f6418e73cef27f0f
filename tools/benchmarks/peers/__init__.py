"""Programs that rtctl is measured beside. Those that need other libraries declare them, and get their own."""
