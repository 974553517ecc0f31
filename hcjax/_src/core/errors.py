"""The error for a mistake that the user can mend."""


class InputError(ValueError):
    """A bad file or setting. The message names it, and says what is wrong."""


class LineError(InputError):
    """A fault in a line, counted from 0. Whoever knows the file adds its name."""

    def __init__(self, index: int, cause: str, path: object = "") -> None:
        super().__init__(f"{path}:{index + 1}: {cause}")
        self.index, self.cause = index, cause
