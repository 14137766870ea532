"""Hears a server say that its list of tools has changed."""

import asyncio
from contextlib import suppress
from typing import Any

from mcp.client import Client, MCPMessage

SUBSCRIBE_SECONDS = 2


class ToolChanges:
    """Counts the changes to one server's tools, so that a list can be known to be out of date."""

    def __init__(self) -> None:
        self.count = 0
        self._subscription: asyncio.Task[None] | None = None

    def notice(self, message: MCPMessage[Any]) -> MCPMessage[Any]:
        """A notification filter, and so run before any result that the server sent later."""
        if message.method == "notifications/tools/list_changed":
            self.count += 1
        return message

    async def subscribe(self, client: Client) -> None:
        """Since protocol 2026-07-28, a server tells only those who have asked. Older ones tell everyone."""
        tools = client.server_capabilities.tools
        if not (tools and tools.list_changed) or (self._subscription and not self._subscription.done()):
            return
        answered = asyncio.Event()
        self._subscription = asyncio.create_task(self._listen(client, answered))
        with suppress(TimeoutError):
            await asyncio.wait_for(answered.wait(), SUBSCRIBE_SECONDS)

    def stop(self) -> None:
        if self._subscription:
            self._subscription.cancel()

    async def _listen(self, client: Client, answered: asyncio.Event) -> None:
        with suppress(Exception):  # the tools work without a subscription
            async with client.listen(tools_list_changed=True) as subscription:
                answered.set()
                try:
                    async for _ in subscription:
                        pass  # `notice` has counted it
                finally:
                    if subscription.honored.tools_list_changed:
                        self.count += 1  # changes go unheard from here on, so list and subscribe again
        answered.set()
