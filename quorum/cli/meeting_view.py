"""Following a meeting on the terminal, word by word."""

import click

from quorum.meetings.minutes import SENT_BACK, Speech
from quorum.meetings.state import Audience
from quorum.text import printable


class MeetingView(Audience):
    """Prints each speech of a meeting to stderr as the model writes it."""

    def __init__(self) -> None:
        self._speaking = ""  # the heading of the speech under way
        self._streamed = ""  # the text of that speech so far

    def hears(self, heading: str, piece: str) -> None:
        if heading != self._speaking:  # the speech before may have broken off
            self._end_line()
            self._speaking = heading
            _heading(heading)
        self._streamed += piece
        click.echo(printable(piece), nl=False, err=True)

    def heard(self, speech: Speech) -> None:
        shown = speech.text.removesuffix(" […]") in self._streamed
        self._end_line()
        if not shown:
            _heading(speech.heading)
            click.echo(printable(speech.text), err=True)
        elif SENT_BACK in speech.marks:
            click.echo("(That only agrees, and is sent back.)", err=True)

    def _end_line(self) -> None:
        if self._streamed:
            click.echo(err=True)
        self._speaking = ""
        self._streamed = ""


def _heading(text: str) -> None:
    click.secho(f"\n{printable(text)}", bold=True, err=True)
