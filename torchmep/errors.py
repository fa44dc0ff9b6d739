"""The one exception that bad input raises."""


class InputError(ValueError):
    """Bad data or settings. The message is one line that names the cause and the remedy."""
