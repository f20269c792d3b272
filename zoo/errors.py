"""The error that users are meant to read."""


class ZooError(Exception):
    """A fault in the user's input or surroundings. The command line prints its message and no traceback."""
