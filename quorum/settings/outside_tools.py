"""The schemas of what agents may reach beyond the org's own files."""

import os
import re
import shlex
from typing import Annotated, Self

from pydantic import AfterValidator, Field, PositiveInt, model_validator

from quorum.store.parsing import BadKey
from quorum.store.schema import Name, Schema, Words

URL = re.compile(r"https?://[^\s/]+\S*")


def _check_short_name(name: str) -> str:
    """Check the name of a project or MCP server, which becomes part of tools' and folders' names."""
    if len(name) > 24 or not re.fullmatch("[a-z0-9]+(?:[_-][a-z0-9]+)*", name):
        raise ValueError(f"name {name[:40]!r} with up to 24 letters, digits and single hyphens.")
    return name


def _check_branch(name: str) -> str:
    if re.search(r"[\x00-\x20\x7f~^:?*\[\\]|\.\.|@\{|^[-/.]|[/.]$", name):
        raise ValueError(f"{name[:60]!r} is not the name of a branch, such as 'main'.")
    return name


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
        try:
            if not self.args:
                shlex.split(self.command)
        except ValueError:
            raise BadKey("command", "the command has a quotation mark that is not closed.") from None
        return self

    @property
    def words(self) -> list[str]:
        """The command line that starts the server. With `args`, `command` is only the program, as in other clients."""
        program, *arguments = [self.command, *self.args] if self.args else shlex.split(self.command)
        return [os.path.expanduser(program), *arguments]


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
