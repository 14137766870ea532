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
    if usd == 0 or abs(usd) >= 0.995 or round(usd, 2) == usd:
        return f"${usd:,.2f}"
    return f"${usd:.4f}"


@dataclass(frozen=True)
class Cap:
    """A limit in dollars on one of the ledger's totals."""

    key: str  # a total in the ledger
    usd: float
    setting: str  # where the operator changes it

    @property
    def digest(self) -> str:
        """The cap's id in requests and events. The id changes with the amount, and with each new day or month."""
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
    falls_back: bool = True  # to the model's `fallback`, during an outage

    def subjects(self) -> dict[str, str]:
        return {name: getattr(self, name) for name in SUBJECTS if getattr(self, name)}


class BudgetReached(QuorumError):
    """The next model call could cost more than a cap has left."""

    def __init__(self, agent: str, cap: Cap, spent: float, needed: float) -> None:
        self.agent = agent
        self.cap = cap
        self.spent = spent
        period = cap.key.split(":")[0]
        wait = {"day": ", or wait for tomorrow", "month": ", or wait for next month"}.get(period, "")
        super().__init__(
            f"The budget is reached: {cap.setting} is {dollars(cap.usd)}, {dollars(spent)} is spent, "
            f"and the next call could cost {dollars(needed)}. Raise it{wait}."
        )


@dataclass(frozen=True)
class Reservation:
    """The money set aside for one model call, and the longest reply that this money pays for."""

    id: str
    usd: float
    max_tokens: int
    tightest: Cap | None = None  # the cap that made `max_tokens` smaller, if any did


class Budget:
    """Reserves money for model calls within the caps, and charges for calls that a crash left unsettled."""

    def __init__(self, store: Store, config: Config) -> None:
        self._store = store
        self._config = config
        self._ledger: Ledger | None = None
        # This process's name in reservations, and the claim that shows other processes that it is alive.
        self._process_claim: tuple[str, Claim] | None = None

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
            if account.task:
                keys["task_usd"] = f"task:{account.task}"
            for name, key in keys.items():
                usd = getattr(budget, name)
                if usd is not None:
                    caps.append(Cap(key, usd, setting.format(name)))
        return caps

    def reserve(
        self, agent: str, caps: list[Cap], rates: Rates, prompt: int, max_tokens: int, least: int, about: dict[str, Any]
    ) -> Reservation | None:
        """Reserve for a reply of `max_tokens`, or for as much as the caps allow if that is `least` or more.

        None means wait: calls in flight have reserved money that this call needs, and may give some back.
        """
        with self._store.lock:
            self._store.mend_log()
            tightest = None
            usd = rates.worst(prompt, max_tokens)
            spent = self.ledger.spent(*(cap.key for cap in caps))
            cap = min(caps, key=lambda cap: cap.usd - spent[cap.key], default=None)
            if cap and usd > cap.usd - spent[cap.key]:
                if self.settle_orphans() or any(cap.key in other.keys for other in self.ledger.open_reservations()):
                    return None
                least = min(least, max_tokens)
                room = cap.usd - spent[cap.key]
                max_tokens = rates.affordable_output(prompt, room)
                tightest = cap
                if max_tokens < least:
                    raise self.reached(agent, cap, rates.worst(prompt, least), about)
                usd = rates.worst(prompt, max_tokens)
            reservation = Reservation(os.urandom(6).hex(), usd, max_tokens, tightest)
            text = f"Reserved {dollars(usd)} for {agent}"
            self._store.event(
                "model.reserved", agent, text, call=reservation.id, usd=usd, process=self._process_name(), **about
            )
            return reservation

    def reached(self, agent: str, cap: Cap, needed: float, about: dict[str, Any]) -> BudgetReached:
        spent = self.ledger.spent(cap.key)[cap.key]
        error = BudgetReached(agent, cap, spent, needed)
        facts = {"cap": cap.key, "setting": cap.setting, "limit_usd": cap.usd, "spent_usd": error.spent}
        self._store.event_once("budget.reached", agent, str(error), digest=cap.digest, **facts, **about)
        return error

    def settle_orphans(self) -> int:
        """A call whose process died may have been billed, so its reservation is charged in full."""
        with self._store.lock:
            unsettled = self.ledger.open_reservations()
            mine = self._process_claim[0] if self._process_claim else None
            processes = {str(reservation.data["process"]) for reservation in unsettled}
            claims = {name: self._claim(name) for name in processes if name != mine}
            dead = {name for name, claim in claims.items() if claim.holder() is None}
            orphans = [reservation for reservation in unsettled if reservation.data["process"] in dead]
            for orphan in orphans:
                data = {key: value for key, value in orphan.data.items() if key != "text"}
                text = f"A call for {orphan.agent} was cut off by a crash; counted in full: {dollars(data['usd'])}"
                self._store.event("budget.orphaned", orphan.agent, text, **data)
            for name in dead:
                claims[name].discard()
            return len(orphans)

    def close(self) -> None:
        if self._process_claim:
            _, claim = self._process_claim
            claim.discard()
            self._process_claim = None
        if self._ledger:
            self._ledger.close()

    def _claim(self, process: str) -> Claim:
        return self._store.claim(f"spender-{process if process.isalnum() else ''}")

    def _process_name(self) -> str:
        if self._process_claim is None:
            name = os.urandom(4).hex()
            claim = self._claim(name)
            self._process_claim = (name, claim)
            claim.take()
        return self._process_claim[0]
