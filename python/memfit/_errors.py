"""The exceptions that memfit raises, one for each error code of the C API."""

from typing import NoReturn


class Error(Exception):
    """memfit refused or failed. The message names the place, the cause and the numbers."""


class InvalidError(Error, ValueError):
    """A malformed argument, graph or tensor."""


class NotFoundError(Error, FileNotFoundError):
    """No such file."""


class UnsupportedError(Error, NotImplementedError):
    """An operator or a type that memfit does not have."""


class NoFitError(Error):
    """No plan was found within the budget."""


class OutOfMemoryError(Error, MemoryError):
    """An allocation failed."""


def throw(code: int, message: bytes) -> NoReturn:
    """Called by the extension, with a memfit_code of the C API."""
    kinds = Error, InvalidError, NotFoundError, UnsupportedError, NoFitError, OutOfMemoryError
    raise kinds[code - 1](message.decode(errors="backslashreplace"))
