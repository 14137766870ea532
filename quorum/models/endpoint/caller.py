"""What the endpoint needs to know of the brain that calls it."""

from typing import Protocol

from quorum.models.budget import Account


class Caller(Protocol):
    """One run of one brain."""

    @property
    def agent(self) -> str:
        """The agent that pays."""

    @property
    def brain(self) -> str:
        """The brain's name, for the events."""

    def account(self) -> Account:
        """Called before each model call, and again after it has waited for money. Raise to refuse the call."""

    def report(self, fault: Exception) -> None:
        """Told what refused or broke a call, before the brain is.

        That is whatever `account` raised, `BudgetReached`, `Interrupted` or a `ModelFault`.
        """
