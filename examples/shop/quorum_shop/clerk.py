"""A provider that needs no key. It is a few fixed rules, not a language model.

A real provider has the same shape, and sends `request` to its service in `reply`.
"""

import re

from quorum import ModelSettings, Reply, Request, RequestRejected, ToolCall, Usage

ORDER_NUMBER = re.compile(r"\bA-\d+\b")


class Clerk:
    """Calls one tool for the order that a task names, and answers with the tool's result."""

    def __init__(self, settings: ModelSettings) -> None:
        self.name = settings.name or "clerk"
        self.context = settings.context or 32_000

    async def reply(self, request: Request) -> Reply:
        if request.purpose != "task":
            raise RequestRejected(f"The clerk does tasks only, and was asked for a {request.purpose}.")
        # A real service reports these. Quorum multiplies them by the prices in quorum.toml.
        usage = Usage(input=sum(len(message.text) for message in request.messages) // 4, output=20)
        results = [result for message in request.messages for result in message.results]
        if results:
            return Reply(re.sub(r"</?outside[^>]*>", "", results[-1].text).strip(), usage=usage)
        task = re.split("<task>|<message ", request.messages[0].text)[-1]  # old notes may come before it
        order = ORDER_NUMBER.search(task)
        if order is None:
            return Reply("Which order do you mean? Give a number such as A-17.", usage=usage)
        name = "refund_order" if "refund" in task.lower() else "order_status"
        return Reply(calls=(ToolCall("call_1", name, {"order": order[0]}),), stop="tools", usage=usage)
