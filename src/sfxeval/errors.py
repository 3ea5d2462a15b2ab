"""The errors that users are meant to read."""

import difflib
from collections.abc import Iterable


class InputError(Exception):
    """Something that the user can mend. The message says which item, what was found and what to do."""


class BadClip(InputError):
    """One sound file cannot be used. Scoring turns this into a row whose status is `status`."""

    def __init__(self, status: str, message: str) -> None:
        super().__init__(status, message)
        self.status = status
        self.message = message

    def __str__(self) -> str:
        return self.message


def suggest(word: str, valid: Iterable[str]) -> str:
    """The end of a message about an unknown word: the nearest valid one, or else all of them."""
    options = sorted(valid)
    if nearest := difflib.get_close_matches(word.lower(), options, n=1):
        return f'did you mean "{nearest[0]}"?'
    return f"choose from {', '.join(options)}" if options else "none is accepted here"
