"""Errors that a user can act on. The front ends print them as one message, without a traceback."""

from typing import Any


def _restored(kind: type[Exception], *arguments: object) -> Exception:
    return kind.__new__(kind, *arguments)


class TunescopeError(Exception):
    """A request that cannot be met; the message says why."""

    def __reduce__(self) -> tuple[Any, ...]:
        """For the way back from a worker. Python's own way would give the finished message to `__init__`."""
        return _restored, (type(self), *self.args), vars(self)


class InputError(TunescopeError):
    """A file that cannot be read, with the place and the cause."""

    def __init__(self, file: str, cause: str, line: int | None = None) -> None:
        super().__init__(f"{file}:{line}: {cause}" if line else f"{file}: {cause}")
        self.file, self.cause, self.line = file, cause, line


class LimitError(InputError):
    """Input beyond one of the stated limits. It ends the whole load, not one file of it."""


class ForeignFileError(InputError):
    """A file whose start shows that it holds nothing for Tunescope, so that the rest is not read."""


class WorkbookError(ForeignFileError):
    """A spreadsheet's own file format, which is not read."""

    def __init__(self, file: str) -> None:
        super().__init__(
            file, "is a spreadsheet workbook, which is not read. Save its sheet as CSV, and give that file."
        )


class StoreError(TunescopeError):
    """The store or the warehouse cannot be read or written."""


class QueryError(TunescopeError):
    """Typed SQL that is wrong, not allowed, or beyond a limit."""


class UnknownNameError(TunescopeError):
    """A name that matches nothing, or several things."""


class ArgumentError(TunescopeError, TypeError):
    """An argument that a method of the library does not take, or one of the wrong type."""


class DeviceNeededError(TunescopeError):
    """Timings that do not say which device they were measured on."""

    def __init__(self, file: str) -> None:
        super().__init__(
            f"{file} is a tuner's console output, which does not say which device it ran on. "
            "Name the device with --device."
        )
        self.file = file
