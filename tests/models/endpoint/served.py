"""The gate's endpoint on loopback, as a brain finds it."""

import asyncio
import socket
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, field

import anthropic
import httpx2
import openai
import uvicorn
from anyio.from_thread import start_blocking_portal

from quorum import Org
from quorum.models.budget import Account
from tests.models.brought import CLAUDE, GPT

TOKEN = "the-brains-own-token"
HELLO = [{"role": "user", "content": "Hello"}]
# Dollars for a million tokens, so that a bill is easy to work out: a cent for 1,000 tokens of output.
PRICES = "".join(
    f'[prices."{brought.name}"]\ninput = 2\noutput = 10\ncache_read = 0.2\ncache_write = 2.5\n'
    for brought in (CLAUDE, GPT)
)


def usd(bill):
    return (bill.input * 2 + bill.cached * 0.2 + bill.cache_writes * 2.5 + bill.output * 10) / 1_000_000


@dataclass
class Brain:
    """A `Caller`, with its endpoint's address and the real SDKs pointed at that."""

    agent: str = "cto"
    brain: str = "coder"
    task: str = "t1"
    refusal: Exception | None = None
    faults: list = field(default_factory=list)
    asked: int = 0

    def account(self):
        self.asked += 1
        if self.refusal:
            raise self.refusal
        return Account(task=self.task)

    def report(self, fault):
        self.faults.append(fault)

    def connect(self, url, stack):
        self.url = url
        self.http = stack.enter_context(httpx2.Client(base_url=url, trust_env=False, timeout=60))
        self.anthropic = anthropic.Anthropic(api_key=TOKEN, base_url=url, http_client=self.http, timeout=60)
        self.openai = openai.OpenAI(api_key=TOKEN, base_url=f"{url}/v1", http_client=self.http, timeout=60)

    def messages(self, messages=HELLO, **options):
        options = {"model": CLAUDE.name, "max_tokens": 128_000, "messages": messages} | options
        with self.anthropic.messages.stream(**options) as stream:
            return stream.get_final_message()

    def chat(self, messages=HELLO, **options):
        return list(
            self.openai.chat.completions.create(**{"model": GPT.name} | options, messages=messages, stream=True)
        )

    def responses(self, input="Hello", **options):
        return list(self.openai.responses.create(**{"model": GPT.name} | options, input=input, stream=True))


class Served:
    """An open org on a stand-in, with an event loop that serves an endpoint for each brain."""

    def __init__(self, org, server, portal, stack):
        self.org = org
        self.server = server
        self.portal = portal
        self._stack = stack

    def brain(self, **options):
        brain = Brain(**options)
        brain.endpoint = self.org._runtime.services.gate.endpoint(brain)
        listener = self._stack.enter_context(socket.create_server(("127.0.0.1", 0)))
        listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        web = uvicorn.Server(uvicorn.Config(brain.endpoint, lifespan="off", ws="none", log_config=None))
        serving = self.portal.start_task_soon(web.serve, [listener])

        def stop():
            self.close(brain)
            web.should_exit = True
            serving.result(30)

        self._stack.callback(stop)
        brain.connect(f"http://127.0.0.1:{listener.getsockname()[1]}", self._stack)
        return brain

    def close(self, brain, seconds=0):
        self.portal.call(brain.endpoint.close, seconds)

    def until(self, condition):
        """Give the event loop turns until the condition holds."""

        async def turns():
            async with asyncio.timeout(30):
                while not condition():
                    await asyncio.sleep(0)

        self.portal.call(turns)

    def events(self, type):
        return [event["data"] for event in self.org.audit.list(type=type)]

    @property
    def spent(self):
        return self.org._runtime.budget.ledger.spent("total")["total"]


@contextmanager
def served(home, script=(), brought=CLAUDE, toml="", cap=None, standin=None, **model):
    with ExitStack() as stack:
        server = stack.enter_context(standin or brought.serve(script))
        budget = "" if cap is None else f"[budget]\ntotal_usd = {cap}\n"
        brought.set_up(home, server, toml + PRICES + budget, **model)
        org = stack.enter_context(Org.open(home.root, clock=home.clock))
        portal = stack.enter_context(start_blocking_portal())
        stack.callback(portal.call, org._runtime.providers.close)
        yield Served(org, server, portal, stack)
