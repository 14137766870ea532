"""Two tools for a made-up shop. Refunds are added to refunds.csv, in the folder where Quorum was started."""

import csv
from pathlib import Path

from quorum import CallContext, ToolError, tool

ORDERS = {"A-17": "shipped on Monday", "A-18": "waiting for stock"}
REFUNDS = Path("refunds.csv")


@tool(repeatable=True)
def order_status(order: str) -> str:
    """Say where an order is. `order` is a number such as A-17."""
    return f"{order} is {_status(order)}."


@tool(timeout=30)
def refund_order(context: CallContext, order: str) -> str:
    """Give the customer their money back for one order."""
    _status(order)
    with REFUNDS.open("a", newline="", encoding="utf-8") as file:
        csv.writer(file).writerow([order, context.agent, context.task])
    return f"{order} is refunded."


def _status(order: str) -> str:
    if order not in ORDERS:
        raise ToolError(f"There is no order {order}. Ask the customer for the number on their receipt.")
    return ORDERS[order]
