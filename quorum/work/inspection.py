"""An agent judges finished work: it is shown the files, may look further, and gives a structured reply."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from typing import TypeVar

from pydantic import BaseModel

from quorum.agents.look_ups import look_up_and_reply
from quorum.agents.loop import ModelCall
from quorum.agents.services import AgentServices
from quorum.errors import DamagedFile, ToolError
from quorum.meetings.brief import fitted
from quorum.models.budget import Account
from quorum.models.contract import Request, RequestRejected
from quorum.models.limits import Limits
from quorum.settings import Agent
from quorum.tools import Tool, access, files
from quorum.tools.context import ToolContexts

M = TypeVar("M", bound=BaseModel)
MOST_FILES = 20
MISSING = "(This file does not exist.)"
_READING_TOOLS = (files.read_file, files.list_files, files.search_docs)


@dataclass(frozen=True)
class Inspection:
    """What a task's review and a goal's closing check have in common."""

    services: AgentServices
    contexts: ToolContexts

    def made(
        self, agent: Agent, names: Sequence[str], limits: Limits, evidence: dict[str, str]
    ) -> tuple[dict[str, str], list[str]]:
        """The `evidence` and the first files' contents, cut to fit a prompt; and the names of the other files."""
        names = [name for name in dict.fromkeys(names) if name]
        contents = {name: self._content(agent, name) for name in names[:MOST_FILES]}
        shown, _ = fitted(evidence | contents, min(limits.context // 8, 24_000))
        return shown, names[MOST_FILES:]

    async def judge(
        self, request: Request, account: Account, shape: type[M], keep: str, more_tools: Sequence[Tool] = ()
    ) -> M:
        """Make `request`, which has a schema and a gist. Nobody is there to approve a call, so `ask` denies a tool."""
        gate = self.services.gate
        context = self.contexts.of(request.agent, account)
        tools = [tool for tool in (*_READING_TOOLS, *more_tools) if tool.permission(context.agent) == "allow"]
        if tools and context.limits.tier.inspects:
            call = ModelCall(request, account, keep)
            try:
                request, _ = await look_up_and_reply(self.services, call, tools, context)
            except RequestRejected as error:
                # Some servers take tools or a schema, and not both.
                if not re.search(r"(?i)tool|function", str(error)):
                    raise
        return await gate.structured(request, account, shape, keep=keep)  # a reply from above is kept, and so is free

    def _content(self, agent: Agent, name: str) -> str:
        store = self.services.store
        try:
            text = store.read(access.locate(store.root, agent, name))
        except (ToolError, DamagedFile) as error:
            return f"(It cannot be read: {error})"
        return MISSING if text is None else store.secrets.scrub(text)
