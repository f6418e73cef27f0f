"""One reader per file format. Each has `read(path, options) -> Recording`."""
