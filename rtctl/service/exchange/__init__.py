"""Commands that go out as files, and trials that come back as logs of another system."""
