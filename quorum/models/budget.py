"""Reserve a call's worst-case price against every cap, then settle with what it really cost."""

import os
from dataclasses import dataclass
from typing import Any

from quorum.errors import QuorumError
from quorum.models.ledger import SUBJECTS, Ledger, period_keys
from quorum.models.prices import Rates
from quorum.settings import Config
from quorum.store import Store
from quorum.store.locks import Claim
from quorum.text import digest

LEAST_OUTPUT = 1024  # a reply with less room than this would mostly be cut off, and wasted


def dollars(usd: float) -> str:
    if usd < 0:  # a cache that was written and not read again saves less than nothing
        return f"-{dollars(-usd)}"
    return f"${usd:,.2f}" if usd == 0 or abs(usd) >= 0.995 or round(usd, 2) == usd else f"${usd:.4f}"


@dataclass(frozen=True)
class Cap:
    key: str  # a total in the ledger
    usd: float
    setting: str  # where the operator changes it

    @property
    def digest(self) -> str:
        """How requests and events name it. It changes with the amount, and with each new day or month."""
        return digest(repr(self))


@dataclass(frozen=True)
class Account:
    """What a call is charged to, besides its agent, and which model makes it."""

    model: str = ""  # an alias; empty is the default model
    task: str = ""
    goal: str = ""
    meeting: str = ""
    origin: str = ""  # the task that a chain of messages and delegations began with
    caps: tuple[Cap, ...] = ()  # beyond those in the settings

    def subjects(self) -> dict[str, str]:
        return {name: getattr(self, name) for name in SUBJECTS if getattr(self, name)}


class BudgetReached(QuorumError):
    def __init__(self, agent: str, cap: Cap, spent: float, needed: float) -> None:
        self.agent, self.cap, self.spent = agent, cap, spent
        wait = {"day": ", or wait for tomorrow", "month": ", or wait for next month"}.get(cap.key.split(":")[0], "")
        super().__init__(
            f"The budget is reached: {cap.setting} is {dollars(cap.usd)}, {dollars(spent)} is spent, "
            f"and the next call could cost {dollars(needed)}. Raise it{wait}."
        )


@dataclass(frozen=True)
class Reservation:
    id: str
    usd: float
    max_tokens: int
    tightest: Cap | None = None  # set when it made `max_tokens` smaller


class Budget:
    def __init__(self, store: Store, config: Config) -> None:
        self._store, self._config = store, config
        self._ledger: Ledger | None = None
        self._presence: tuple[str, Claim] | None = None

    @property
    def ledger(self) -> Ledger:
        zone = self._config.settings.org.zone
        if self._ledger is None or self._ledger.zone != zone:
            if self._ledger:
                self._ledger.close()
            self._ledger = Ledger(self._store, zone)
        return self._ledger

    def caps(self, agent: str = "", account: Account | None = None) -> list[Cap]:
        account = account or Account()
        budgets = [("", self._config.settings.budget, "[budget] {} in quorum.toml")]
        if agent in self._config.agents:
            budgets.append((agent, self._config.agents[agent].budget, f"budget.{{}} in agents/{agent}/agent.yaml"))
        caps = list(account.caps)
        for who, budget, setting in budgets:
            keys = period_keys(self.ledger.today(), who)
            keys |= {"task_usd": f"task:{account.task}"} if account.task else {}
            limits = ((name, key, getattr(budget, name)) for name, key in keys.items())
            caps += [Cap(key, usd, setting.format(name)) for name, key, usd in limits if usd is not None]
        return caps

    def reserve(
        self, agent: str, caps: list[Cap], rates: Rates, prompt: int, max_tokens: int, about: dict[str, Any]
    ) -> Reservation | None:
        """None means wait: calls in flight hold money that this one needs, and may give some back."""
        with self._store.lock:
            tightest, usd = None, rates.worst(prompt, max_tokens)
            spent = self.ledger.spent(*(cap.key for cap in caps))
            cap = min(caps, key=lambda cap: cap.usd - spent[cap.key], default=None)
            if cap and usd > (room := cap.usd - spent[cap.key]):
                if self.settle_orphans() or any(cap.key in held.keys for held in self.ledger.held()):
                    return None
                least = min(LEAST_OUTPUT, max_tokens)
                max_tokens, tightest = rates.affordable_output(prompt, room), cap
                if max_tokens < least:
                    raise self.reached(agent, cap, rates.worst(prompt, least), about)
                usd = rates.worst(prompt, max_tokens)
            reservation = Reservation(os.urandom(6).hex(), usd, max_tokens, tightest)
            text = f"Reserved {dollars(usd)} for {agent}"
            self._store.event(
                "model.reserved", agent, text, call=reservation.id, usd=usd, process=self._process(), **about
            )
            return reservation

    def reached(self, agent: str, cap: Cap, needed: float, about: dict[str, Any]) -> BudgetReached:
        error = BudgetReached(agent, cap, self.ledger.spent(cap.key)[cap.key], needed)
        facts = {"cap": cap.key, "setting": cap.setting, "limit_usd": cap.usd, "spent_usd": error.spent}
        self._store.event_once("budget.reached", agent, str(error), digest=cap.digest, **facts, **about)
        return error

    def settle_orphans(self) -> int:
        """A call whose process died may have been billed, so its reservation is charged in full."""
        with self._store.lock:
            held = self.ledger.held()
            mine = self._presence[0] if self._presence else None
            claims = {name: self._claim(name) for name in {str(r.data["process"]) for r in held} if name != mine}
            dead = {name for name, claim in claims.items() if claim.holder() is None}
            orphans = [reservation for reservation in held if reservation.data["process"] in dead]
            for orphan in orphans:
                data = {key: value for key, value in orphan.data.items() if key != "text"}
                text = f"A call for {orphan.agent} was cut off by a crash; counted in full: {dollars(data['usd'])}"
                self._store.event("budget.orphaned", orphan.agent, text, **data)
            for name in dead:
                claims[name].discard()
            return len(orphans)

    def close(self) -> None:
        if self._presence:
            self._presence[1].discard()
            self._presence = None
        if self._ledger:
            self._ledger.close()

    def _claim(self, process: str) -> Claim:
        return self._store.claim(f"spender-{process if process.isalnum() else ''}")

    def _process(self) -> str:
        if self._presence is None:
            name = os.urandom(4).hex()
            self._presence = name, self._claim(name)
            self._presence[1].take()
        return self._presence[0]
