"""Following a meeting on the terminal, word by word."""

import click

from quorum.meetings.minutes import Speech
from quorum.meetings.sitting import Audience
from quorum.text import printable


class Gallery(Audience):
    def __init__(self) -> None:
        self._streamed = ""

    def hears(self, heading: str, piece: str) -> None:
        if not self._streamed:
            _heading(heading)
        self._streamed += piece
        click.echo(printable(piece), nl=False, err=True)

    def heard(self, speech: Speech) -> None:
        streamed, self._streamed = self._streamed, ""
        if streamed:
            click.echo(err=True)
        if speech.text.removesuffix(" […]") not in streamed or not speech.counts:
            _heading(speech.heading)
            click.echo(printable(speech.text), err=True)


def _heading(text: str) -> None:
    click.secho(f"\n{printable(text)}", bold=True, err=True)
