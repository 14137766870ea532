"""Standard output and standard error that are full or closed: a cause and a status, never a traceback."""

import errno
import io
import os
import sys
from contextlib import suppress
from typing import Any, TextIO

import click

_READER_LEFT = (errno.EPIPE, errno.EIO)  # a closed pipe, or a terminal that hung up


class OutputFailed(click.ClickException):
    """A result could not be printed."""


class _Results(io.FileIO):
    """Standard output. A write that fails ends the command."""

    failed = False

    def write(self, data: Any, /) -> int:
        if self.failed:  # Python would try the same bytes again at exit
            return len(data)
        try:
            return super().write(data)
        except OSError as error:
            self.failed = True
            if error.errno == errno.EPIPE:
                raise
            raise OutputFailed(_problem("standard output", error)) from None


class _Progress(io.FileIO):
    """Standard error. Work goes on when a write fails, and the cause is given once, on standard output."""

    failed = False

    def write(self, data: Any, /) -> int:
        try:
            return super().write(data)
        except OSError as error:
            if error.errno not in _READER_LEFT and not self.failed:
                self.failed = True
                with suppress(OSError):
                    os.write(1, f"Error: {_problem('standard error', error)}\n".encode())
            return len(data)


class Streams:
    """Replaces the process's standard output and standard error with ones that report their failures."""

    def __init__(self) -> None:
        # A closed descriptor would be given to the next file that is opened. Writes to a read-only one still fail.
        _fill_if_closed(1, os.O_RDONLY)
        _fill_if_closed(2, os.O_WRONLY)
        self._results = _Results(1, "w", closefd=False)
        self._progress = _Progress(2, "w", closefd=False)
        sys.stdout = _text_stream(self._results, sys.stdout)
        sys.stderr = _text_stream(self._progress, sys.stderr)

    @property
    def progress_lost(self) -> bool:
        return self._progress.failed


def _problem(stream: str, error: OSError) -> str:
    cause = "it is closed" if error.errno == errno.EBADF else error.strerror
    return f"Cannot write to {stream}: {cause}."


def _fill_if_closed(descriptor: int, mode: int) -> None:
    try:
        os.fstat(descriptor)
    except OSError:
        opened = os.open(os.devnull, mode)
        if opened != descriptor:
            os.dup2(opened, descriptor)
            os.close(opened)
        os.set_inheritable(descriptor, True)


def _text_stream(raw: io.FileIO, like: TextIO | None) -> TextIO:
    encoding = like.encoding if like else "utf-8"
    errors = like.errors if like else "replace"
    return io.TextIOWrapper(io.BufferedWriter(raw), encoding, errors, line_buffering=True)
