"""The errors that users are meant to read."""


class ZooError(Exception):
    """A fault in the user's input or surroundings. The command line prints its message and no traceback."""


class MissingData(ZooError):
    """A dataset's files are not on this machine and cannot be fetched, so no run on that dataset can start."""


def explain(error: Exception) -> str:
    """One message for the user, with no traceback."""
    if isinstance(error, OSError) and error.filename:
        return f"{error.filename}: {error.strerror}"
    return str(error) if isinstance(error, ZooError | OSError) else f"{type(error).__name__}: {error}"
