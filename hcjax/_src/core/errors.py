"""The error for a mistake that the user can mend."""


class InputError(ValueError):
    """A bad file or setting. The message names it, and says what is wrong."""
