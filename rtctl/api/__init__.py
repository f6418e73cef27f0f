"""The service's msgpack API, and its client. docs/console.md lists the requests."""
