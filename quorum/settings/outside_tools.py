"""The schemas of what agents may reach beyond the org's own files."""

import os
import re
import shlex
from datetime import timedelta
from typing import Annotated, Any, Self

from pydantic import AfterValidator, BeforeValidator, Field, NonNegativeInt, PositiveInt, model_validator

from quorum.dates import parse_span
from quorum.store.parsing import BadKey
from quorum.store.schema import Name, Schema, Words
from quorum.store.secrets import REFERENCE

URL = re.compile(r"https?://[^\s/]+\S*")
GITHUB_API = "https://api.github.com"
_OWNER_AND_NAME = r"[A-Za-z0-9][\w-]*/(?!\.+(?:/|$))[\w.-]+?"
_REPOSITORY_ADDRESS = re.compile(
    rf"(?:\w+://[^/]+/|[^/:]+:|[^/]+\.[^/]+/)?({_OWNER_AND_NAME})(?:\.git)?(?:[/?#].*)?", re.ASCII
)
_API_ADDRESS = re.compile(
    r"(?:https://[\w.-]+|http://(?:localhost|127\.0\.0\.1|\[::1\]))(?::\d{1,5})?(?:/[\w./-]*)?", re.ASCII
)


def _check_short_name(name: str) -> str:
    """Check the name of a project or MCP server, which becomes part of tools' and folders' names."""
    if len(name) > 24 or not re.fullmatch("[a-z0-9]+(?:[_-][a-z0-9]+)*", name):
        raise ValueError(f"name {name[:40]!r} with up to 24 letters, digits and single hyphens.")
    return name


def _check_branch(name: str) -> str:
    if re.search(r"[\x00-\x20\x7f~^:?*\[\\]|\.\.|@\{|^[-/.]|[/.]$", name):
        raise ValueError(f"{name[:60]!r} is not the name of a branch, such as 'main'.")
    return name


def repository_in(address: str) -> str:
    """The `owner/name` in a repository's web or git address. Empty if there is none."""
    found = _REPOSITORY_ADDRESS.fullmatch(address)
    return found[1] if found else ""


def _check_github(text: str) -> str:
    """The message never quotes `text`, since a pasted address may hold a token."""
    meant = repository_in(text)
    if meant != text:
        raise ValueError(f'write only the repository\'s owner and name: github = "{meant or "owner/name"}".')
    return text


def _check_token(text: str) -> str:
    if text and not REFERENCE.fullmatch(text):
        raise ValueError(
            "`token` names a stored secret, and never holds the token itself. "
            'Run `quorum secret set GITHUB_TOKEN`, and write token = "secret:GITHUB_TOKEN".'
        )
    return text


def _check_api_url(text: str) -> str:
    if re.match(r"(?i)(?:https?://)?(?:www\.)?github\.com(?:/|$)", text):
        raise ValueError("that is GitHub's website, and not its API. For github.com, leave `api_url` out.")
    if not _API_ADDRESS.fullmatch(text):
        raise ValueError("write the API's https address, with no password, such as 'https://git.example.com/api/v3'.")
    return text.rstrip("/")


def _poll_interval(value: Any) -> timedelta:
    text = str(value).strip()
    span = parse_span(f"{text}s" if text.isdecimal() else text)
    if not timedelta(seconds=10) <= span <= timedelta(days=1):
        raise ValueError(f"{text[:40]!r} is out of range. Write a span from 10s to 1d.")
    return span


def check_quotation_marks(command: str, args: tuple[str, ...]) -> None:
    try:
        if not args:
            shlex.split(command)
    except ValueError:
        raise BadKey("command", "the command has a quotation mark that is not closed.") from None


def command_line(command: str, args: tuple[str, ...]) -> list[str]:
    """A table's `command` and `args` as words. With `args`, `command` is only the program, as in other clients."""
    program, *arguments = [command, *args] if args else shlex.split(command)
    return [os.path.expanduser(program), *arguments]


ShortName = Annotated[Name, AfterValidator(_check_short_name)]
Line = Annotated[str, Field(pattern=r"^[^\x00]*$"), AfterValidator(str.strip)]


class SandboxSettings(Schema):
    """[sandbox] in quorum.toml: the limits on agents' shell commands, and the folders that they can see."""

    timeout: PositiveInt = 300  # seconds
    memory_mb: PositiveInt = 2048
    read: tuple[str, ...] = ()  # more folders to show, read-only, such as a toolchain
    path: tuple[str, ...] = ()  # put before the system's folders on PATH
    allow_unsandboxed: tuple[str, ...] = ()  # prefixes that need no approval where no sandbox works


class Project(Schema):
    """[projects.NAME] in quorum.toml: a git repository that agents work on, with its setup and test commands."""

    repo: Annotated[Line, Field(min_length=1)]  # a folder, from the org's root, or an address
    base: Annotated[str, AfterValidator(_check_branch)] = ""  # by default, the repository's HEAD
    setup: Line = ""
    test: Line = ""
    timeout: PositiveInt = 1200  # seconds, for each of `setup` and `test`
    github: Annotated[Line, AfterValidator(_check_github)] = ""  # owner/name, where pull requests are opened
    token: Annotated[Line, AfterValidator(_check_token)] = ""
    api_url: Annotated[Line, AfterValidator(_check_api_url)] = GITHUB_API
    poll_every: Annotated[timedelta, BeforeValidator(_poll_interval)] = timedelta(minutes=1)
    max_rounds: NonNegativeInt = 5  # times that one pull request's feedback goes back to its task

    @model_validator(mode="after")
    def _token_for_github(self) -> Self:
        if self.github and not self.token:
            raise BadKey(
                "github",
                '`github` needs a token. Run `quorum secret set GITHUB_TOKEN`, and add token = "secret:GITHUB_TOKEN".',
            )
        return self

    @property
    def token_name(self) -> str:
        """The name of the secret that holds the GitHub token."""
        return self.token.partition(":")[2].strip()


class McpServer(Schema):
    """[mcp.NAME] in quorum.toml. In `url`, `env` and `headers`, secret:NAME stands for a stored secret."""

    command: Line = ""
    args: tuple[str, ...] = ()
    env: dict[str, str] = {}
    url: Line = ""
    headers: dict[str, str] = {}
    timeout: Annotated[float, Field(gt=0, le=86_400)] = 60  # seconds, to start and for each call

    @model_validator(mode="after")
    def _one_transport(self) -> Self:
        if bool(self.command) == bool(self.url):
            raise ValueError("give an MCP server either `command`, to start it, or `url`, to reach it.")
        transport = "url" if self.url else "command"
        misplaced = {"args", "env"} if self.url else {"headers"}
        for key in sorted(misplaced & self.model_fields_set):
            raise BadKey(key, f"{key!r} means nothing beside `{transport}`. Remove it.")
        if self.url and not URL.fullmatch(self.url):
            raise BadKey("url", "write a whole address, such as 'https://example.com/mcp'.")
        check_quotation_marks(self.command, self.args)
        return self

    @property
    def words(self) -> list[str]:
        """The command line that starts the server."""
        return command_line(self.command, self.args)


class WebSettings(Schema):
    """[web] in quorum.toml: the limits on searching the web and reading pages."""

    max_uses: Annotated[int, Field(ge=1, le=8)] = 2  # searches in one request
    page_tokens: Annotated[int, Field(ge=500, le=200_000)] = 20_000
    allowed_domains: Words = ()
    blocked_domains: Words = ()

    @model_validator(mode="after")
    def _one_list(self) -> Self:
        if self.allowed_domains and self.blocked_domains:
            raise BadKey("blocked_domains", "the provider takes allowed_domains or blocked_domains. Keep one.")
        return self
