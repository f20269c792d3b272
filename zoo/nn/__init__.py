"""The blocks, one to a file. A block takes plain keyword arguments and leaves its graph unchanged."""
