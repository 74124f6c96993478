"""The error that users are meant to see."""


class InputError(ValueError):
    """Bad input. The message says where, what was found, what was expected and what to do."""
